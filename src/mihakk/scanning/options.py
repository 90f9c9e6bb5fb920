"""What a user says about a model that its file does not."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mihakk.art.formats.loaded import Loaded
from mihakk.art.loading import load_model
from mihakk.data.image_set import ImageSet
from mihakk.data.images import read_images
from mihakk.errors import InputError


@dataclass
class ModelOptions:
    """`mean` and `std` are of pixels in 0-1, as torchvision's Normalize takes them."""

    architecture: str | None = None
    input_size: Any = None
    input_range: Sequence[float] | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    label_map: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        try:
            for name in ("input_range", "mean", "std"):
                if (given := getattr(self, name)) is not None:
                    setattr(self, name, np.ravel(given).astype(float).tolist())
            if self.input_size is not None:
                self.input_size = list(map(operator.index, np.broadcast_to(self.input_size, 2)))
            self.label_map = {str(k): str(v) for k, v in (self.label_map or {}).items()} or None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                "input_range is two numbers, input_size one or two, mean and std one a channel, "
                f"and label_map a dict: {error}."
            ) from error
        span = self.input_range
        if span is not None and not (len(span) == 2 and -math.inf < span[0] < span[1] < math.inf):
            raise InputError(
                f"The input range is {span}; give the lowest and highest value, as 0,255."
            )
        if self.input_size and not 0 < min(self.input_size) <= max(self.input_size) <= 2048:
            raise InputError(f"--input-size is {self.input_size}; give 1 to 2048 pixels.")
        if self.mean is not None or self.std is not None:
            if span or not self.mean or not self.std or len(self.mean) != len(self.std):
                raise InputError("Give --mean and --std together, and then no --input-range.")
            if not all(
                0 <= m <= 1 and 0 < s <= 1 for m, s in zip(self.mean, self.std, strict=True)
            ):
                raise InputError("--mean and --std are for pixels in 0-1. Divide them by 255.")

    @property
    def settings(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return {"input_range": None} | given

    def read(self, source: Any, role: str, labelled: bool = True) -> ImageSet:
        return read_images(source, role, labelled).relabelled(self.label_map or {})

    def load(self, model: Any, images: ImageSet) -> Loaded:
        size = self.input_size and tuple(self.input_size)
        return load_model(model, images.usual_shape()[:2], self.architecture, size)
