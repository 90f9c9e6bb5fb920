"""Sets of images as users keep them: .npz, .npy, Parquet, or folders."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mihakk.errors import InputError

MOST_BYTES = 4 * 2**30  # of a file's arrays or columns, once unpacked


@dataclass(frozen=True)
class ImageSet:
    """`read(row)` gives (height, width, channels), so files are decoded only when needed."""

    origin: str
    names: Sequence[str]
    read: Callable[[int], np.ndarray]
    labels: Sequence[int] | Sequence[str] | None
    extremes: tuple[float, float] | None = None  # of an array's values; pictures are 0-255
    is_float: bool = False

    def __len__(self) -> int:
        return len(self.names)

    def label_numbers(self, known: dict[str, int], classes: int) -> np.ndarray | None:
        """Names that the model knows come first, so a model's own "1" may be its class 0."""
        if self.labels is None:
            return None
        folded = {_plain(name): number for name, number in known.items()}
        numbers: dict[int | str, int] = {}
        distinct: dict[int | str, None] = dict.fromkeys(self.labels)
        by_name = all(isinstance(label, str) and _plain(label) in folded for label in distinct)
        for label in distinct:
            if by_name and isinstance(label, str):
                numbers[label] = known.get(label, folded[_plain(label)])
            elif str(label).strip().isdecimal() and int(label) < classes:
                numbers[label] = int(label)
            elif _plain(str(label)) not in folded:
                names = ", ".join(list(known)[:8]) + ", ..." * (len(known) > 8)
                raise InputError(
                    f"{self.origin} has the label {label!r}, but the model's labels are 0 to "
                    f"{classes - 1}{f' ({names})' * bool(known)}."
                )
            else:
                numbers[label] = folded[_plain(str(label))]
        return np.array([numbers[label] for label in self.labels])

    def alphabetical_labels(self, classes: int) -> dict[str, int]:
        """For a model with no names of its own: the order that PyTorch and Keras give folders."""
        names = sorted({label for label in self.labels or () if isinstance(label, str)})
        if all(name.strip().isdecimal() for name in names):
            return {}
        if len(names) != classes:
            raise InputError(
                f"{self.origin} has {len(names)} named classes and the model has {classes}, so "
                "their order is unknown. Name each class by its number instead."
            )
        return {name: number for number, name in enumerate(names)}


def read_images(path: Path) -> ImageSet:
    from mihakk.data import image_arrays, image_files

    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        images = image_files.read_folder(path)
    elif suffix in (".npz", ".npy"):
        images = image_arrays.read_arrays(path)
    elif suffix in (".parquet", ".pq"):
        images = image_files.read_parquet(path, [path])
    elif suffix in image_files.SUFFIXES:
        images = image_files.read_pictures(path.parent, [path], None)
    else:
        raise InputError(f"Cannot read images from {path}: use .npz, .npy, Parquet or a folder.")
    if not len(images):
        raise InputError(f"{path} is empty: it holds no images.")
    return images


def plain_labels(values: np.ndarray, origin: str) -> list[int] | list[str] | None:
    """Whole numbers, names or one-hot rows. All -1 is how Hugging Face marks an unlabelled set."""
    if values.ndim == 2 and values.shape[1] > 1:
        marked = (values > 0).any(1) if values.dtype.kind in "fiub" else np.zeros(len(values), bool)
        if not marked.all():
            raise InputError(f"Row {marked.argmin()} of {origin} marks no label.")
    if values.ndim == 2:
        values = values.argmax(1) if values.shape[1] > 1 else values[:, 0]
    if values.dtype.kind in "US" or all(isinstance(value, str) for value in values):
        return values.astype(str).tolist()
    named = any(isinstance(value, str) for value in values)
    for row, value in enumerate(values.tolist()):
        if named and isinstance(value, str):
            continue
        if not isinstance(value, int | float) or value % 1 != 0:
            raise InputError(f"Row {row} of {origin} has no usable label: {value!r}.")
    return None if (values == -1).all() else values.astype(int).tolist()


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()
