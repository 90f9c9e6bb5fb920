import torch
from torch import Tensor

from mihakk.backdoor.suspects import Suspects

MEANINGS = {"novelty": "its label rests on pixel values that clean images do not have there"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    ordinary = suspects.x.clamp(*suspects.usual_range)
    leads = suspects.lead(torch.stack([suspects.x, ordinary], 1))
    return {"novelty": leads[:, 0] - leads[:, 1]}
