"""Find the poisoned rows of a training set, trusting neither its labels nor any row.

Testing rows one by one would drop a share of every clean set. So a row is dropped only when it
bears a mark that many rows of its label share, and that the model obeys on other images.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.hosts import Hosts, shuffled
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.poison.mark import FEWEST_ROWS, Mark
from mihakk.backdoor.poison.overlays import shared_overlays
from mihakk.backdoor.poison.patches import shared_patches

SUSPECTS = 2000  # rows, over all labels, that are tested for a patch
_MOST_SAMPLED_VALUES = 2**25


@dataclass(frozen=True)
class Poison:
    label: int
    mark: Mark
    rows: Tensor


def find_poison(model: Model, hosts: Hosts, images: Images, labels: Tensor) -> list[Poison]:
    present = labels.unique().tolist()
    suspects_per_label = min(200, max(FEWEST_ROWS, SUSPECTS // len(present)))
    most_sampled = min(6000, _MOST_SAMPLED_VALUES // torch.Size(model.shape).numel())
    order = shuffled(len(labels))
    found = []
    for (label,) in model.batches(labels.unique(), "Searching labels", model.batch_size):
        rows = order[labels[order] == label]
        if min(len(rows), len(labels) - len(rows)) < FEWEST_ROWS:
            continue
        sample = images[rows[:most_sampled]]
        others = images[order[labels[order] != label][: min(1000, most_sampled)]]
        marks: list[Mark] = [
            *shared_patches(model, hosts, sample, others, int(label), suspects_per_label),
            *shared_overlays(model, sample, others, int(label)),
        ]
        for mark in marks:
            if mark.is_on(sample).float().mean() > 0.99:
                continue  # what every row of a label bears is the class itself
            marked = torch.cat([mark.is_on(images[part]) for part in rows.split(model.batch_size)])
            if marked.sum() >= FEWEST_ROWS:
                found.append(Poison(int(label), mark, rows[marked].sort().values))
                rows = rows[~marked]
    return found
