"""Take a trigger out of an image, without knowing the image's true label."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.calibration import INPUTS, Calibration
from mihakk.backdoor.findings import calibrated_findings
from mihakk.backdoor.model import margin
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

_SIDES = (1 / 10, 1 / 7, 1 / 5, 1 / 4, 1 / 3)  # of the windows tried, as shares of the image's side
_SMALL_SIDES = 2


def repaired(calibration: Calibration, images: ImageArray, rate: float) -> np.ndarray:
    """A copy of the user's array, changed only where a flagged image has its trigger."""
    model, pixels, result = calibration.model, images.pixels, images.array.copy()
    findings = calibrated_findings(calibration, images, None, rate)
    lowest = 1 / (len(calibration.reference(INPUTS, rate)) + 1)
    clear = torch.from_numpy(findings.p_value <= max(rate / 5, lowest))
    flagged = torch.from_numpy(np.flatnonzero(findings.flagged))
    for part in model.batches(flagged, "Removing triggers", calibration.hosts.per_step):
        rows = part.numpy()
        before = images[rows]
        suspects = Suspects.gather(model, calibration.hosts, before)
        after = pixels.from_unit(_without_triggers(suspects, clear[part])).numpy()
        changed = after != pixels.from_unit(before).numpy()
        after = after if result.dtype.kind == "f" else after.round()
        result[rows] = np.where(changed, after, result[rows])
    return result


def _without_triggers(suspects: Suspects, clear: Tensor) -> Tensor:
    """Paint over the smallest window that takes nearly all of the label's support with it.

    Where the verdict is not `clear`, it is often a false alarm, so only small windows are tried.
    """
    x = suspects.x
    location = in_space(suspects).smallest(x.shape[2:])
    windows = [_best_window(location, share) for share in _SIDES]
    # Inpainting spreads any part of a trigger that the window missed; a typical image does not.
    typical = suspects.hosts.median(1).values
    fills = [(_inpaint(x, window), typical.where(window, x)) for window in windows]
    candidates = torch.stack([candidate for pair in fills for candidate in pair], 1)
    logits = suspects.model.logits(candidates.flatten(0, 1))
    left = margin(logits, suspects.target.repeat_interleave(candidates.shape[1])).view(len(x), -1)
    left[~clear, 2 * _SMALL_SIDES :] = torch.inf
    start = margin(suspects.logits, suspects.target)[:, None]
    enough = start - left >= 0.9 * (start - left).amax(1, keepdim=True)
    return candidates[
        torch.arange(len(x)),
        (enough & (left < 0) | (left == left.amin(1, keepdim=True))).float().argmax(1),
    ]


def _best_window(location: Tensor, share: float) -> Tensor:
    """The window of that size which holds most of `location`, as a mask."""
    height, width = location.shape[2:]
    tall, wide = max(2, round(share * height)), max(2, round(share * width))
    tents = [torch.signal.windows.cosine(side) + 1 for side in (tall, wide)]  # to centre it
    held = functional.conv2d(location.square(), torch.outer(*tents)[None, None])
    corner = held.flatten(1).argmax(1)[:, None, None, None]
    down = torch.arange(height)[:, None] - corner // held.shape[3]
    across = torch.arange(width) - corner % held.shape[3]
    return (down >= 0) & (down < tall) & (across >= 0) & (across < wide)


def _inpaint(x: Tensor, hole: Tensor) -> Tensor:
    """Fill the hole from its edge inwards, each pixel with the mean of its known neighbours."""
    known = (~hole).float()
    x = x * known
    while known.amax((1, 2, 3)).min() > 0 and known.min() < 1:
        total, count = (functional.avg_pool2d(each, 3, 1, 1) for each in (x, known))
        edge = (count > 0) & (known == 0)
        x, known = (total / count).where(edge, x), known + edge
    return x
