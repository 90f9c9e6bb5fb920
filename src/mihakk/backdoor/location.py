"""Where in an image its trigger is."""

import torch
from torch import Tensor

from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Model
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space


def locate(model: Model, hosts: Hosts, x: Tensor, sources: Tensor) -> Tensor:
    """(n, 1, height, width) in 0-1: the smallest part of each image that carries its label."""
    maps = []
    for rows in model.batches(torch.arange(len(x)), "Locating triggers", hosts.per_step):
        moved = in_space(Suspects.gather(model, hosts, x[rows], sources[rows]))
        maps.append(moved.smallest(x.shape[2:]))
    return torch.cat(maps)
