from torch import Tensor

from mihakk.backdoor.frequencies import filtered, fineness
from mihakk.backdoor.suspects import Suspects

MEANINGS = {"blur": "its label falls away when it is sharpened, as happens to a warped image"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    # Warping resamples an image, and models learn the resulting softness more than the warp.
    sharpened = filtered(1 + 3 * fineness(suspects.x).square(), suspects.x).clamp(0, 1)
    return {"blur": suspects.lead_lost(sharpened)}
