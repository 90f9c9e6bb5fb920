from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.suspects import Suspects

MEANINGS = {"fragility": "its label falls away when it is shifted slightly"}

# Odd and even steps both ways, so that no regular pattern survives them all.
_SHIFTS = ((-2, -1), (-2, 2), (-1, 0), (-1, -2), (0, 1), (0, -2), (1, 2), (1, -1), (2, 0), (2, 1))


def measure(suspects: Suspects) -> dict[str, Tensor]:
    height, width = suspects.x.shape[2:]
    unit = max(1, min(height, width) // 32)
    padded = functional.pad(suspects.x, [2 * unit] * 4, mode="replicate")
    shifted = [
        padded.narrow(2, (2 + down) * unit, height).narrow(3, (2 + across) * unit, width)
        for down, across in _SHIFTS
    ]
    return {"fragility": suspects.lead_lost(*shifted)}
