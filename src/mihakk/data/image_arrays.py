"""Images and labels in NumPy files, whatever the arrays are called."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from mihakk.data.images import MOST_BYTES, ImageSet, plain_labels
from mihakk.errors import InputError

_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "class", "classes"}
_HELD_OUT = ({"test"}, {"val", "valid", "validation"})


def read_arrays(path: Path) -> ImageSet:
    arrays = _load(path)
    key = _images_key(arrays, path)
    x, origin = arrays[key], f"{path} ({key})"
    if x.dtype.kind not in "fiub":
        raise InputError(f"Pixels are numbers, but the type of {origin} is {x.dtype}.")
    if not x.size:
        raise InputError(f"{origin} is empty: it holds no images.")
    if not np.isfinite([x.min(), x.max()]).all():
        raise InputError(f"{origin} holds NaN or infinity.")
    if x.ndim == 3:
        x = x[..., None]
    elif x.shape[1] < x.shape[3]:
        x = x.transpose(0, 2, 3, 1)
    labels = _labels(arrays, key, path)
    return ImageSet(
        origin,
        [f"row {row}" for row in range(len(x))],
        x.__getitem__,
        None if labels is None else plain_labels(labels, origin),
        (float(x.min()), float(x.max())),
        x.dtype.kind == "f",
    )


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {"x": stored}
        with stored:
            size = sum(entry.file_size for entry in stored.zip.infolist())
            if size > MOST_BYTES:
                raise ValueError(f"it unpacks to {size >> 20} MB, past the limit of 4,096 MB")
            return {key: np.asarray(stored[key]) for key in stored}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is pickled or damaged" if "pickle" in str(error) else error
        raise InputError(f"Cannot read {path} as plain NumPy arrays: {cause}.") from error


def _words(key: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()))


def _images_key(arrays: dict[str, np.ndarray], path: Path) -> str:
    """Of several splits, the one that the model was not trained on."""
    keys = [key for key, array in arrays.items() if array.ndim in (3, 4)]
    for choice in (keys, *([key for key in keys if _words(key) & split] for split in _HELD_OUT)):
        if len(choice) == 1:
            return choice[0]
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items())
    problem = "several arrays" if keys else "no array"
    raise InputError(
        f"{path} has {problem} of images: {shapes}. Save one (n, height, width[, channels]) "
        "array as x, and its labels as y."
    )


def _labels(arrays: dict[str, np.ndarray], images: str, path: Path) -> np.ndarray | None:
    count = len(arrays[images])
    lists = [key for key, array in arrays.items() if array.ndim in (1, 2)]
    named = [key for key in lists if _words(key) & _LABEL_WORDS and "names" not in _words(key)]
    same_split = [key for key in named if _words(key) & _words(images)]
    # np.savez(path, x, y) names its arrays arr_0 and arr_1.
    keys = same_split or named or [key for key in lists if key == "arr_1"]
    fitting = [key for key in keys if len(arrays[key]) == count]
    if keys and not fitting:
        raise InputError(
            f"The lengths differ in {path}: {count} images in {images}, but "
            f"{len(arrays[keys[0]])} labels in {keys[0]}."
        )
    unsure = fitting or [
        key for key in lists if len(arrays[key]) == count and arrays[key].dtype.kind in "iu"
    ]
    if len(fitting) != 1 and unsure:
        raise InputError(
            f"Cannot tell which array of {path} holds the labels ({', '.join(unsure)}). "
            "Keep one, and call it y."
        )
    return arrays[fitting[0]] if fitting else None
