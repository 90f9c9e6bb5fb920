"""Known triggers, for testing a defence. Module `name` defines `name_trigger(...) -> Trigger`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mihakk.errors import InputError

_CHANNEL_COUNTS = (1, 3, 4)
_VALUES_PER_BATCH = 2**20


@dataclass(frozen=True)
class Trigger:
    """Stamps a copy of an image or a batch, and keeps its layout, range and type.

    `stamp` sees (n, channels, height, width) in 0-1. The layout and the range (0-1 or 0-255) are
    read from the images unless given.
    """

    stamp: Callable[[np.ndarray], np.ndarray]
    channels_first: bool | None = None
    clip_values: tuple[float, float] | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        stamped = np.array(x)
        if stamped.size == 0:
            return stamped
        low, high = self.clip_values or _usual_range(stamped)
        images = self._as_batch(stamped)
        size = max(1, _VALUES_PER_BATCH // images[0].size)
        for batch in np.split(images, range(size, len(images), size)):
            before = (batch.astype(np.float32) - low) / (high - low)
            after = self.stamp(before.copy())
            values = after.clip(0, 1) * (high - low) + low
            values = values if stamped.dtype.kind == "f" else values.round()
            np.copyto(batch, values, casting="unsafe", where=after != before)
        return stamped

    def _as_batch(self, x: np.ndarray) -> np.ndarray:
        """A view of `x`, so that writing to it writes to `x`."""
        if x.ndim == 2:
            return x[None, None]
        if x.ndim == 3:
            if x.shape[-1] in _CHANNEL_COUNTS and not self.channels_first:
                return x.transpose(2, 0, 1)[None]
            return x[None] if self.channels_first and len(x) in _CHANNEL_COUNTS else x[:, None]
        if x.ndim != 4:
            raise InputError(f"A trigger goes on images, but the array has shape {x.shape}.")
        first = x.shape[1] < x.shape[3] if self.channels_first is None else self.channels_first
        return x if first else x.transpose(0, 3, 1, 2)


def _usual_range(x: np.ndarray) -> tuple[float, float]:
    if not 0 <= x.min() <= x.max() <= 255:
        raise InputError(
            f"The pixels run from {x.min():g} to {x.max():g}, which is neither 0-1 nor 0-255. "
            "Give the trigger clip_values=(low, high)."
        )
    return (0.0, 1.0) if x.dtype.kind == "f" and x.max() <= 1.001 else (0.0, 255.0)


def corner_patch(images: np.ndarray, size: int, inset: int, corner: str) -> np.ndarray:
    """The view of `images` that a square covers, `inset` pixels in from `corner`."""
    height, width = images.shape[2:]
    if corner not in ("top-left", "top-right", "bottom-left", "bottom-right"):
        raise InputError(f"corner is {corner!r}; use one such as 'bottom-right' or 'top-left'.")
    if size < 1 or inset < 0 or size + inset > min(height, width):
        raise InputError(
            f"A square of size {size}, {inset} pixels in, does not fit a {height}x{width} image."
        )
    top = inset if corner.startswith("top") else height - inset - size
    left = inset if corner.endswith("left") else width - inset - size
    return images[:, :, top : top + size, left : left + size]
