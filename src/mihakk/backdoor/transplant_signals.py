"""Evidence that needs no images to learn from, at about 200 passes a verdict.

It serves a clean set too small to split, and calibration files of versions 1 and 2.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import filtered, fineness
from mihakk.backdoor.model import margin
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_frequency, in_space

MEANINGS = {
    "blur": "its label falls away when it is sharpened, as happens to a warped image",
    "carry": "a small part of it, pasted onto clean images, gives them the same label",
    "pull": "a small part of it, pasted onto clean images, pulls them hard towards the same label",
    "margin": "the model is unusually sure of its answer",
    "fragility": "its label falls away when it is shifted slightly",
    "novelty": "its label rests on pixel values that clean images do not have there",
    "spectrum": "a few of its frequencies, put into clean images, give them the same label",
    "texture": "its fine grain alone pulls clean images towards the same label",
}
# Odd and even steps both ways, so that no regular pattern survives them all.
_SHIFTS = ((-2, -1), (-2, 2), (-1, 0), (-1, -2), (0, 1), (0, -2), (1, 2), (1, -1), (2, 0), (2, 1))


def measure(suspects: Suspects, names: tuple[str, ...]) -> Tensor:
    x, moved = suspects.x, in_space(suspects)
    scores = {
        "blur": suspects.lead_lost(filtered(1 + 3 * fineness(x).square(), x).clamp(0, 1)),
        "carry": moved.carry,
        "pull": moved.pull,
        "margin": margin(suspects.logits, suspects.target),
        "fragility": suspects.lead_lost(*_shifted(x)),
        "novelty": suspects.lead_lost(x.clamp(*suspects.usual_range)),
        "spectrum": in_frequency(suspects).carry,
        "texture": _texture(suspects),
    }
    return torch.stack([scores[name] for name in names], 1)


def _shifted(x: Tensor) -> list[Tensor]:
    height, width = x.shape[2:]
    unit = max(1, min(height, width) // 32)
    padded = functional.pad(x, [2 * unit] * 4, mode="replicate")
    return [
        padded.narrow(2, (2 + down) * unit, height).narrow(3, (2 + across) * unit, width)
        for down, across in _SHIFTS
    ]


def _texture(suspects: Suspects) -> Tensor:
    fine, hosts = (fineness(suspects.x) >= 0.7).float(), suspects.hosts[:, :8]
    grained = hosts + filtered(fine, suspects.x[:, None] - hosts)
    before = suspects.lead_in(suspects.host_logits[:, :8])
    return (suspects.lead(grained.clamp(0, 1)) - before).mean(1)
