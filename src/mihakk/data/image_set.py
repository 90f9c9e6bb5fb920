"""A set of images and its labels, whatever it was read from."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from mihakk.errors import InputError
from mihakk.runs.verdict import Gap

MOST_BYTES = 4 * 2**30  # of a file's arrays or columns, once unpacked
_SHAPES_SAMPLED = 25

# The images in one file, each (height, width, channels). The usual reading is first, named "".
Readings = dict[str, np.ndarray]
AS_STORED = "as stored"


class UnreadableError(InputError):
    """One picture of a set. The others may still be read."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"Cannot read {name}: {cause}.")
        self.cause = cause


@dataclass(frozen=True)
class ImageSet:
    """Files are decoded only when needed. `skipped` counts whatever else a folder holds."""

    origin: str
    names: Sequence[str]
    readings: Callable[[int], Readings]
    labels: Sequence[int] | Sequence[str] | None
    extremes: tuple[float, float] | None = None  # of an array's values; pictures are 0-255
    is_float: bool = False
    class_names: Sequence[str] = ()  # what the file says that its label numbers mean
    skipped: Sequence[Gap] = ()
    are_files: bool = False  # then `names` are their paths

    def read(self, row: int) -> np.ndarray:
        return self.readings(row)[""]

    def __len__(self) -> int:
        return len(self.names)

    def usual_shape(self) -> tuple[int, int, int]:
        """The median height and width, and the most channels, of a sample."""
        shapes = []
        for row in range(0, len(self), -(-len(self) // _SHAPES_SAMPLED)):
            with suppress(UnreadableError):
                shapes.append(self.read(row).shape)
        heights, widths, channels = zip(*shapes or [self.read(0).shape], strict=True)
        return median_low(heights), median_low(widths), max(channels)

    def relabelled(self, label_map: Mapping[str, str]) -> ImageSet:
        """A label is known by its number or, if the file gives one, by its name."""
        if self.labels is None or not label_map:
            return self
        new = {_plain(ours): theirs.strip() for ours, theirs in label_map.items()}
        names: dict[int | str, str] = dict(enumerate(self.class_names))
        named = ((str(label), names.get(label, str(label))) for label in self.labels)
        labels = [new.get(_plain(name), new.get(_plain(label), name)) for label, name in named]
        return replace(self, labels=labels, class_names=())

    def label_numbers(self, known: dict[str, int], classes: int) -> np.ndarray | None:
        """Names that the model knows come first, so a model's own "1" may be its class 0."""
        if self.labels is None:
            return None
        folded = {_plain(name): number for name, number in known.items()}
        labels: list[int | str] = list(self.labels)
        # Names in other words than the model's leave the numbers standing, unless one has moved.
        if any(folded.get(_plain(name), n) != n for n, name in enumerate(self.class_names)):
            named: dict[int | str, str] = dict(enumerate(self.class_names))
            labels = [named.get(label, label) for label in labels]
        numbers: dict[int | str, int] = {}
        distinct = dict.fromkeys(labels)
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
                    f"{classes - 1}{f' ({names})' * bool(known)}. Say which it is with --label-map."
                )
            else:
                numbers[label] = folded[_plain(str(label))]
        return np.array([numbers[label] for label in labels])

    def own_labels(self, classes: int) -> dict[str, int]:
        """For a model with no names: the file's order, or that which PyTorch and Keras give."""
        if len(self.class_names) == classes:
            return {name: number for number, name in enumerate(self.class_names)}
        names = sorted({label for label in self.labels or () if isinstance(label, str)})
        if all(name.strip().isdecimal() for name in names):
            return {}
        if len(names) != classes:
            raise InputError(
                f"{self.origin} has {len(names)} named classes and the model has {classes}, so "
                "their order is unknown. Name each class by its number, or give --label-map."
            )
        return {name: number for number, name in enumerate(names)}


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
