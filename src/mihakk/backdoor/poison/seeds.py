"""The rows whose label travels best onto other images, from which a search for a patch starts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.poison.rows import LabelRows
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

_SEEDS = 4  # by each of two rankings, a label


@dataclass(frozen=True)
class Seed:
    image: Tensor
    region: Tensor  # (1, height, width) in 0-1: the part that carries the label
    unmarked: Tensor  # images of the label that it may really have


def best_seeds(rows: LabelRows, hosts: Hosts, tested: int) -> list[Seed]:
    model, x = rows.model, rows.sample[:tested]
    x = x[model.logits(x).argmax(1) == rows.label]
    if not len(x):
        return []
    scores, sources = [], []
    regions: list[Tensor] = []
    for part in x.split(max(1, model.batch_size // hosts.per_step)):
        suspects = Suspects.gather(model, hosts, part)
        moved = in_space(suspects)
        scores.append(torch.stack([moved.carry, moved.pull], 1))
        regions += moved.smallest(x.shape[2:])
        sources += suspects.source.tolist()
    best = torch.cat(scores).argsort(0, descending=True)[:_SEEDS].flatten().tolist()
    return [Seed(x[n], regions[n], hosts.pick(sources[n], rows.label)) for n in dict.fromkeys(best)]
