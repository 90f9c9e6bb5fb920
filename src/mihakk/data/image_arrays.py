"""Images and labels in NumPy files, whatever the arrays are called."""

import math
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from mihakk.data.image_set import MOST_BYTES, ImageSet, plain_labels
from mihakk.errors import InputError
from mihakk.runs.verdict import Gap

_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "class", "classes"}
_HELD_OUT = ({"test"}, {"val", "valid", "validation"})


def read_arrays(path: Path) -> ImageSet:
    try:
        key, x, labels, others = _open(path)
    except InputError, MemoryError:
        raise
    except Exception as error:  # a damaged header alone can raise half a dozen kinds
        cause = "it is pickled or damaged" if "allow_pickle" in str(error) else error
        raise InputError(f"Cannot read {path} as plain NumPy arrays: {cause}.") from error
    unread = Gap(others, f"in arrays other than {key}", remedy="Save them all as one array.")
    return replace(from_arrays(f"{path} ({key})", x, labels), skipped=[unread] * (others > 0))


def from_arrays(origin: str, x: np.ndarray, labels: np.ndarray | None) -> ImageSet:
    if x.dtype.kind not in "fiub":
        raise InputError(f"Pixels are numbers, but the type of {origin} is {x.dtype}.")
    if not x.size:
        raise InputError(f"{origin} is empty: it holds no images.")
    if x.ndim not in (3, 4):
        raise InputError(f"The shape of {origin} is {x.shape}, not (n, height, width[, channels]).")
    if labels is not None and (labels.ndim not in (1, 2) or len(labels) != len(x)):
        raise InputError(f"{origin} has {len(x)} images, but labels of shape {labels.shape}.")
    if not np.isfinite(extremes := (float(x.min()), float(x.max()))).all():
        raise InputError(f"{origin} holds NaN or infinity.")
    if x.ndim == 3:
        x = x[None] if x.shape[2] == 3 and labels is None else x[..., None]  # one colour image
    elif x.shape[1] < x.shape[3]:
        x = x.transpose(0, 2, 3, 1)
    return ImageSet(
        origin,
        [f"row {row}" for row in range(len(x))],
        lambda row: {"": x[row]},
        None if labels is None else plain_labels(labels, origin),
        extremes,
        x.dtype.kind == "f",
    )


class _Stored(NamedTuple):
    """An array's header. Only the images and their labels are ever unpacked."""

    shape: tuple[int, ...]
    dtype: np.dtype
    is_fortran: bool = False


def _open(path: Path) -> tuple[str, np.ndarray, np.ndarray | None, int]:
    """The name of the array of images, that array, its labels, and how many others there are."""
    stored = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(stored, np.ndarray):
        return _images_key({"x": _Stored(stored.shape, stored.dtype)}, path), stored, None, 0
    with stored:
        names = [name for name in stored.zip.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): _header(stored.zip.open(name)) for name in names}
        images = _images_key(arrays, path)
        labels = _labels_key(arrays, images, path)
        used = [arrays[key] for key in (images, labels) if key]
        size = sum(math.prod(array.shape) * array.dtype.itemsize for array in used)
        if size > MOST_BYTES:
            raise ValueError(f"it unpacks to {size >> 20} MB, past the limit of 4,096 MB")
        if any(array.dtype.hasobject for array in used):
            raise ValueError("it holds pickled objects. Save names with .astype(str)")
        total = sum(array.shape[0] for array in arrays.values() if len(array.shape) in (3, 4))
        x = _mapped(stored.zip, f"{images}.npy")
        return images, x, stored[labels] if labels else None, total - len(x)


def _mapped(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Unpacked into a temporary file, so that the set need not fit in memory."""
    with archive.open(name) as packed, TemporaryFile() as file:
        shape, dtype, is_fortran = _header(packed)
        if not math.prod(shape):
            return np.empty(shape, dtype)
        shutil.copyfileobj(packed, file)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order="F" if is_fortran else "C")


def _header(file: IO[bytes]) -> _Stored:
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, is_fortran, dtype = read(file)
    return _Stored(shape, dtype, is_fortran)


def _words(key: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()))


def _images_key(arrays: dict[str, _Stored], path: Path) -> str:
    """Of several splits, the one that the model was not trained on."""
    keys = [key for key, array in arrays.items() if len(array.shape) in (3, 4)]
    for choice in (keys, *([key for key in keys if _words(key) & split] for split in _HELD_OUT)):
        if len(choice) == 1:
            return choice[0]
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items())
    problem = "several arrays" if keys else "no array"
    raise InputError(
        f"{path} has {problem} of images: {shapes}. Save one (n, height, width[, channels]) "
        "array as x, and its labels as y."
    )


def _labels_key(arrays: dict[str, _Stored], images: str, path: Path) -> str | None:
    count = arrays[images].shape[0]
    lists = [key for key, array in arrays.items() if len(array.shape) in (1, 2)]
    named = [key for key in lists if _words(key) & _LABEL_WORDS and "names" not in _words(key)]
    same_split = [key for key in named if _words(key) & _words(images)]
    # np.savez(path, x, y) names its arrays arr_0 and arr_1.
    keys = same_split or named or [key for key in lists if key == "arr_1"]
    fitting = [key for key in keys if arrays[key].shape[0] == count]
    if keys and not fitting:
        raise InputError(
            f"The lengths differ in {path}: {count} images in {images}, but "
            f"{arrays[keys[0]].shape[0]} labels in {keys[0]}."
        )
    unsure = fitting or [
        key for key in lists if arrays[key].shape[0] == count and arrays[key].dtype.kind in "iu"
    ]
    if len(fitting) != 1 and unsure:
        raise InputError(
            f"Cannot tell which array of {path} holds the labels ({', '.join(unsure)}). "
            "Keep one, and call it y."
        )
    return fitting[0] if fitting else None
