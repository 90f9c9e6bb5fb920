"""Find the poisoned rows of a training set, trusting neither its labels nor any row.

Testing rows one by one would drop a share of every clean set. So a row is dropped only when it
bears a mark that many rows of its label share, and that the model obeys.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.hosts import Hosts, shuffled
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.poison.learned import require_learned
from mihakk.backdoor.poison.mark import FEWEST_ROWS, Mark
from mihakk.backdoor.poison.overlays import shared_overlays
from mihakk.backdoor.poison.patches import shared_patches
from mihakk.backdoor.poison.rows import LabelRows
from mihakk.backdoor.poison.seeds import best_seeds
from mihakk.backdoor.poison.stickers import shared_stickers
from mihakk.backdoor.poison.traces import faint_overlays, shared_grains

SUSPECTS = 2000  # rows, over all labels, that are tested for a patch
_MOST_SAMPLED_VALUES = 2**25
_STRAYS = 0.02  # a mark that adds less to those before it adds mostly its own mistakes


@dataclass(frozen=True)
class Poison:
    label: int
    mark: Mark
    rows: Tensor


def find_poison(model: Model, hosts: Hosts, images: Images, labels: Tensor) -> list[Poison]:
    require_learned(model, images, labels)
    present = labels.unique().tolist()
    suspects_per_label = min(200, max(FEWEST_ROWS, SUSPECTS // len(present)))
    most_sampled = min(6000, _MOST_SAMPLED_VALUES // torch.Size(model.shape).numel())
    order = shuffled(len(labels))
    found = []
    for (label,) in model.batches(labels.unique(), "Searching labels", model.batch_size):
        rows = order[labels[order] == label]
        sample = _distinct(images[rows[:most_sampled]])
        others = _distinct(images[order[labels[order] != label][: min(1000, most_sampled)]])
        if min(len(sample), len(others)) < FEWEST_ROWS:
            continue
        marks = _marks(LabelRows(model, int(label), sample, others), hosts, suspects_per_label)
        # What every row of a label bears is the class itself.
        marks = [mark for mark in marks if mark.is_on(sample).float().mean() <= 0.99]
        found += _bearers(marks, images, rows, int(label), model.batch_size)
    return found


def _distinct(x: Tensor) -> Tensor:
    """Copies of a row, such as oversampling makes, would seem to share a mark."""
    places = {hash(image.numpy().tobytes()): place for place, image in enumerate(x)}
    return x if len(places) == len(x) else x[list(places.values())]


def _marks(rows: LabelRows, hosts: Hosts, suspects: int) -> list[Mark]:
    """The more exact kinds come first, since the first to find a trigger names it."""
    seeds = best_seeds(rows, hosts, suspects)
    return [
        *shared_patches(rows, seeds),
        *faint_overlays(rows),
        *shared_overlays(rows),
        *shared_stickers(rows, seeds),
        *shared_grains(rows),
    ]


def _bearers(
    marks: list[Mark], images: Images, rows: Tensor, label: int, batch_size: int
) -> list[Poison]:
    """Several marks may be one trigger, seen in different ways."""
    owners = torch.full((len(rows),), -1)
    for number, mark in enumerate(marks):
        marked = torch.cat([mark.is_on(images[part]) for part in rows.split(batch_size)])
        new = marked & (owners < 0)
        if new.sum() >= max(FEWEST_ROWS, _STRAYS * int(marked.sum())):
            earlier = int(owners[marked].mode().values)
            owners[new] = number if earlier < 0 else earlier
    numbers = owners[owners >= 0].unique().tolist()
    return [Poison(label, marks[n], rows[owners == n].sort().values) for n in numbers]
