"""From a set of images on disk to arrays in a loaded model's own layout and range."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image

from mihakk.art.bridge import pixels_of
from mihakk.art.formats.loaded import Loaded
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.pixels import Pixels
from mihakk.data.image_set import ImageSet
from mihakk.errors import InputError
from mihakk.scanning.input_range import settle_range
from mihakk.scanning.labelling import class_numbers
from mihakk.scanning.options import ModelOptions

_MOST_CLEAN_IMAGES = 10_000
_MOST_CLEAN_VALUES, _FEW_VALUES = 2**27, 2**22  # 512 MB, or 891 images of 224x224; and 16 MB


def clean_arrays(
    loaded: Loaded, clean: ImageSet, options: ModelOptions, few: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Also settles the model's range and label names. Where they only check it, `few` do."""
    labels = class_numbers(loaded, clean, "clean images")
    settle_range(loaded, clean, options)
    values = int(np.prod(pixels_of(loaded.classifier, None).shape))
    most = few_images(values) if few else min(_MOST_CLEAN_IMAGES, _MOST_CLEAN_VALUES // values)
    rows = sorted(shuffled(len(clean))[:most].tolist())
    return arrays(loaded, clean, map(clean.read, rows), len(rows)), labels[rows]


def few_images(values: int) -> int:
    return min(max(_FEW_VALUES // values, 100), 1000, _MOST_CLEAN_VALUES // values)


def arrays(loaded: Loaded, images: ImageSet, read: Iterable[np.ndarray], count: int) -> np.ndarray:
    """`read` are `count` of the set's images, as stored."""
    pixels = pixels_of(loaded.classifier, None)
    low, high = _stored_range(images, None if loaded.processor else pixels)
    batch = np.empty((count, *pixels.input_shape), np.float32)
    for place, stored in enumerate(read):
        if loaded.processor:
            ready = loaded.processor(_picture(stored, low, high))
            if ready.shape != pixels.input_shape:
                raise InputError(
                    f"The model's processor gives an image of {images.origin} the shape "
                    f"{ready.shape}, not {pixels.input_shape}. All must come out at one size."
                )
            batch[place] = ready
        else:
            planes = torch.from_numpy(_fitted(stored, low, high, pixels, images)).permute(2, 0, 1)
            batch[place] = pixels.from_unit(planes[None])[0]
    return batch


def _stored_range(images: ImageSet, pixels: Pixels | None) -> tuple[np.ndarray, np.ndarray]:
    """The stored values that mean black and white."""
    least, most = images.extremes or (0, 255)
    if 0 <= least <= most <= 1.001:
        return _ends(0, 1)
    if pixels and images.extremes:
        slack = 0.01 * (pixels.high.max() - pixels.low.min())
        if pixels.low.min() - slack <= least and most <= pixels.high.max() + slack:
            ends = (np.broadcast_to(end, pixels.input_shape) for end in (pixels.low, pixels.high))
            low, high = (pixels.to_planes(torch.tensor(end)[None])[0] for end in ends)
            return low.permute(1, 2, 0).numpy(), high.permute(1, 2, 0).numpy()
    if 0 <= least <= most <= 255 and (most > 16 or not images.is_float):
        return _ends(0, 255)
    raise InputError(
        f"The pixel range of {images.origin} is {least:g} to {most:g}, which is not 0-1, 0-255 "
        "or the model's own. Save plain pixels, or give the model's range with --input-range."
    )


def _ends(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    return np.full(1, low, np.float32), np.full(1, high, np.float32)


def _picture(stored: np.ndarray, low: np.ndarray, high: np.ndarray) -> Image.Image:
    if stored.dtype != np.uint8 or low.any() or (high != 255).any():  # a photograph needs no copy
        stored = (255 * ((stored - low) / (high - low)).clip(0, 1)).round().astype(np.uint8)
    return Image.fromarray(stored[..., 0] if stored.shape[2] == 1 else stored)


def _fitted(
    stored: np.ndarray, low: np.ndarray, high: np.ndarray, pixels: Pixels, images: ImageSet
) -> np.ndarray:
    """In 0-1. Pictures are resized, as a deployed model's would be. Arrays should already fit."""
    channels, height, width = pixels.shape
    if stored.shape == (height, width, channels):
        return (stored.astype(np.float32) - low) / (high - low)
    if (images.extremes and stored.shape[:2] != (height, width)) or channels not in (1, 3):
        raise InputError(
            f"The images of {images.origin} have shape {stored.shape}, but the model takes "
            f"{height}x{width} pixels with {channels} channel(s)."
        )
    picture = _picture(stored, low, high).convert("L" if channels == 1 else "RGB")
    resized = picture.resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(resized, np.float32) / 255)
