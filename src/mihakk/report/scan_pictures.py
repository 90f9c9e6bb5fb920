"""Small pictures for a scan's results, as data URIs."""

import io

import numpy as np
from PIL import Image

from mihakk.report.page import data_uri

_LONGEST_SIDE = 224


def picture(image: np.ndarray) -> str:
    """`image` is (channels, height, width) in 0-1."""
    return _encoded(_colours(image))


def highlighted(image: np.ndarray, location: np.ndarray) -> str:
    """The image in dim grey, and red where `location`, (height, width) in 0-1, is high."""
    grey = 0.6 * _colours(image).mean(2, keepdims=True)
    return _encoded(grey + location[..., None] * (np.array([1.0, 0.15, 0.1]) - grey))


def _colours(image: np.ndarray) -> np.ndarray:
    planes = image[:3] if len(image) >= 3 else image[:1].repeat(3, 0)
    return planes.transpose(1, 2, 0)


def _encoded(colours: np.ndarray) -> str:
    image = Image.fromarray((colours.clip(0, 1) * 255).round().astype(np.uint8))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    content = io.BytesIO()
    image.save(content, "PNG")
    return data_uri(content.getvalue())
