"""A training set at its model's size, decoded once into a temporary file."""

from itertools import batched
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from mihakk.art.bridge import pixels_of
from mihakk.art.formats.loaded import Loaded
from mihakk.data.image_set import AS_STORED, ImageSet, UnreadableError
from mihakk.data.images import named_gaps
from mihakk.errors import InputError
from mihakk.runs.progress import bar_settings
from mihakk.runs.provenance import digest_of
from mihakk.scanning import feeding

_VALUES_AT_ONCE = 2**20


class Store:
    """For each picture that it holds, `rows` has the set's row and `readings` which of its own.

    Loaders differ over EXIF rotations. With `both_ways`, a rotated file is held as stored too.
    """

    def __init__(
        self, file: IO[bytes], loaded: Loaded, images: ImageSet, both_ways: bool, progress: bool
    ) -> None:
        pixels = pixels_of(loaded.classifier, None)
        self._file, self._shape = file, pixels.shape
        # Eight bits would round away a trigger that a float array holds.
        self._type, self._white = ("float32", 1) if images.is_float else ("uint8", 255)
        self.rows: list[int] = []
        self.readings: list[str] = []
        unread: dict[str, list[str]] = {}
        digests = []
        numbers = tqdm(range(len(images)), "Reading", leave=False, **bar_settings(progress))
        for part in batched(
            numbers, max(1, _VALUES_AT_ONCE // int(np.prod(self._shape))), strict=False
        ):
            read = []
            for row in part:
                try:
                    for name, stored in images.readings(row).items():
                        if both_ways or not name.endswith(AS_STORED):
                            read.append(feeding.arrays(loaded, images, [stored], 1))
                            self.rows.append(row)
                            self.readings.append(name)
                except UnreadableError as error:
                    unread.setdefault(f"not read, as {error.cause}", []).append(images.names[row])
            if read:
                unit = pixels.to_unit(np.concatenate(read)).numpy()
                stored = (
                    unit if images.is_float else (255 * unit.clip(0, 1)).round().astype(np.uint8)
                )
                file.write(stored)
                digests.append(digest_of([stored]))
        self.gaps = [*named_gaps(unread), *images.skipped]
        if not self.rows:
            raise InputError(f"No image of {images.origin} could be read: {self.gaps[0].reason}.")
        self.digest = digest_of([*digests, str((images.names, images.labels, self.gaps))])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Any) -> Tensor:
        batch = np.empty((len(places), *self._shape), self._type)
        for image, place in zip(batch, places.tolist(), strict=True):
            self._file.seek(place * image.nbytes)
            self._file.readinto(image)  # type: ignore[attr-defined]
        return torch.from_numpy(batch) / self._white
