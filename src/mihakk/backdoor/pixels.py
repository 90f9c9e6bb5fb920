"""Users' arrays, checked, and turned a batch at a time into the layout that the algorithms use."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mihakk.errors import InputError

_MOST_PIXELS = 2048 * 2048


@dataclass(frozen=True, eq=False)
class Pixels:
    """A classifier's own layout and range. `low` and `high` broadcast against one image."""

    input_shape: tuple[int, ...]
    channels_first: bool
    low: np.ndarray
    high: np.ndarray
    declared: bool = True  # False: the range was read off some images, and others may exceed it

    @classmethod
    def describe(
        cls, input_shape: Any, channels_first: bool, clip_values: Any, sample: Any
    ) -> Pixels:
        if len(input_shape) not in (2, 3) or None in tuple(input_shape):
            raise InputError(
                f"The classifier's input_shape is {tuple(input_shape)}, which is not an image's. "
                "It needs a fixed height and width, with or without channels."
            )
        shape = tuple(map(int, input_shape))
        if math.prod(sorted(shape)[-2:]) > _MOST_PIXELS:
            raise InputError(f"The classifier's input_shape is {shape}, past 2048x2048 pixels.")
        if len(shape) == 3 and (shape[0] <= 4) != (shape[2] <= 4):
            channels_first = shape[0] <= 4  # ART never checks the flag, so it is often left wrong
        if clip_values is not None:
            low, high = (np.asarray(end, np.float32) for end in clip_values)
            return cls(shape, channels_first, low, high)
        x = _numbers(sample, shape, "the images")
        if 0 <= x.min() <= x.max() <= 255:
            top = 1 if x.max() <= 1.001 else 255 if x.max() > 64 else x.max()
            return cls(
                shape, channels_first, np.zeros(1, np.float32), np.full(1, top, np.float32), False
            )
        axes = (0, 2, 3) if channels_first and len(shape) == 3 else (0, 1, 2)
        low, high = (f(x, axes, keepdims=True)[0].astype(np.float32) for f in (np.min, np.max))
        return cls(shape, channels_first, low, np.maximum(high, low + 1e-6), False)

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, height, width = self.to_planes(torch.empty(0, *self.input_shape)).shape[1:]
        return channels, height, width

    def checked(self, x: Any, name: str = "x") -> ImageArray:
        x = _numbers(x, self.input_shape, name)
        low, high, least, most = self.low.min(), self.high.max(), x.min(), x.max()
        slack = (high - low) * (0.1 if self.declared else 0.5)
        too_narrow = high > 64 and most <= 1 and not np.array_equal(x, x.round())
        if least < low - slack or most > high + slack or too_narrow:
            source = "the classifier takes" if self.declared else "the clean images span"
            raise InputError(
                f"The pixel range of {name} is {least:g} to {most:g}, but {source} "
                f"{low:g} to {high:g}. Rescale the images, or correct the classifier's clip_values."
            )
        return ImageArray(x, self)

    def to_unit(self, x: np.ndarray) -> Tensor:
        unit = (x.astype(np.float32) - self.low) / (self.high - self.low)
        return self.to_planes(torch.from_numpy(unit)).contiguous()

    def from_unit(self, x: Tensor) -> Tensor:
        if len(self.input_shape) == 2:
            x = x[:, 0]
        elif not self.channels_first:
            x = x.permute(0, 2, 3, 1)
        return (x * torch.tensor(self.high - self.low) + torch.tensor(self.low)).contiguous()

    def to_planes(self, x: Tensor) -> Tensor:
        if len(self.input_shape) == 2:
            return x[:, None]
        return x if self.channels_first else x.permute(0, 3, 1, 2)


@dataclass(frozen=True, eq=False)
class ImageArray:
    """Converts only the rows asked for, so that memory stays flat however many there are."""

    array: np.ndarray
    pixels: Pixels

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Any) -> Tensor:
        return self.pixels.to_unit(self.array[rows.numpy() if isinstance(rows, Tensor) else rows])


def _numbers(x: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    try:
        x = np.asarray(x)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot read {name} as one NumPy array: {error}") from error
    if x.dtype.kind not in "fiu":
        raise InputError(f"Pixels are numbers, but the type of {name} is {x.dtype}.")
    if x.size == 0:
        raise InputError(f"There is nothing in {name}: the set is empty.")
    if x.shape[1:] != shape:
        hint = ""
        if x.shape == shape:
            hint = " For one image, add the batch axis: x[None]."
        elif sorted(x.shape[1:]) == sorted(shape):
            hint = " The channel axis is in the wrong place."
        wanted = ", ".join(map(str, shape))
        raise InputError(
            f"The shape of {name} is {x.shape}, but the classifier takes (n, {wanted}).{hint}"
        )
    if not np.isfinite([x.min(), x.max()]).all():
        row = next(row for row, image in enumerate(x) if not np.isfinite(image).all())
        raise InputError(f"Row {row} of {name} holds NaN or infinity.")
    return x


def checked_labels(y: Any, count: int, classes: int, name: str = "y") -> Tensor:
    """Integers, a column of them, or one-hot or soft rows."""
    y = np.asarray(y)
    if y.ndim == 0 or len(y) != count:
        found = len(y) if y.ndim else "no list of"
        raise InputError(f"The lengths differ: {count} images, but {found} labels in {name}.")
    if y.dtype.kind not in "fiub":
        raise InputError(f"Labels are class numbers, but the type of {name} is {y.dtype}.")
    if not np.isfinite(y).all():
        raise InputError(f"There is NaN or infinity in {name}.")
    if y.shape == (count, classes):
        if not (y > 0).any(1).all():
            raise InputError(f"Row {(y > 0).any(1).argmin()} of {name} marks no label.")
        return torch.from_numpy(y.argmax(1))
    if y.shape not in ((count,), (count, 1)):
        raise InputError(
            f"The shape of {name} is {y.shape}; use ({count},) or one-hot ({count}, {classes})."
        )
    y = y.reshape(-1)
    bad = (y < 0) | (y >= classes) | (y != y.astype(np.int64))
    if bad.any():
        raise InputError(
            f"Row {bad.argmax()} of {name} has label {y[bad][0]}, but the classifier's labels "
            f"are 0 to {classes - 1}."
        )
    return torch.from_numpy(y.astype(np.int64))
