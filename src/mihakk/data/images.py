"""Sets of images as users keep them: arrays, .npz, .npy, Parquet, or folders."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from mihakk.data.image_arrays import from_arrays, read_arrays
from mihakk.data.image_files import FORMATS, decode, read_parquet
from mihakk.data.image_set import ImageSet, Readings
from mihakk.errors import InputError
from mihakk.runs.verdict import Gap

_PICTURE, _PARQUET = "pictures", "Parquet files among pictures"
_TEXT, _SYSTEM = "text files", "hidden or system files that are no pictures"
_LOOP = "links to a folder that is already read, or holds this one"


def read_images(source: Any, role: str = "images", labelled: bool = True) -> ImageSet:
    """`source` is a path, or else `x` or `(x, y)`, which messages call by their `role`."""
    if not isinstance(source, str | os.PathLike):
        is_pair = isinstance(source, tuple | list) and len(source) == 2
        try:
            x, y = source if is_pair and np.ndim(source[0]) > np.ndim(source[1]) else (source, None)
            x, y = np.asarray(x), np.asarray(y) if y is not None and labelled else None
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"Cannot read the {role} as NumPy arrays: {error}") from error
        return from_arrays(f"the array of {role}", x, y)
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        images = _read_folder(path, labelled)
    elif path.suffix.lower() in (".npz", ".npy"):
        images = read_arrays(path)
    elif (kind := _kind(path, is_hidden=False)) == _PARQUET:
        images = read_parquet(path, [path])
    elif kind == _PICTURE:
        images = _pictures(path.parent, [path], None)
    else:
        raise InputError(f"Cannot read images from {path}: use .npz, .npy, Parquet or a folder.")
    if not len(images):
        others = "".join(f" Left out: {gap.count} {gap.reason}." for gap in images.skipped)
        raise InputError(f"{path} holds no images.{others}")
    return images if labelled else replace(images, labels=None)


def named_gaps(names_by_reason: dict[str, list[str]]) -> list[Gap]:
    """What could hold a picture bars a pass."""
    gaps = []
    for reason, names in names_by_reason.items():
        kind: Literal["missed", "out of scope"] = "missed"
        if reason in (_TEXT, _SYSTEM, _LOOP):
            kind = "out of scope"
        shown = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
        remedy = f"Save as plain PNG or JPEG files, or move away: {shown}."
        gaps.append(Gap(len(names), f"{reason} ({shown})", kind, remedy * (kind == "missed")))
    return gaps


def _read_folder(folder: Path, labelled: bool) -> ImageSet:
    found: dict[str, list[Path]] = {}
    for path, kind in _entries(folder, {*folder.resolve().parents}, is_hidden=False):
        found.setdefault(kind, []).append(path)
    if _PICTURE not in found and _PARQUET in found:
        images = read_parquet(folder, found.pop(_PARQUET))
    else:
        pictures = found.pop(_PICTURE, [])
        images = _pictures(folder, pictures, _labels(folder, pictures) if labelled else None)
    names = {kind: [p.relative_to(folder).as_posix() for p in found[kind]] for kind in found}
    return replace(images, skipped=named_gaps(names))


def _entries(folder: Path, seen: set[Path], is_hidden: bool) -> Iterator[tuple[Path, str]]:
    seen.add(folder.resolve())
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        yield folder, "folders that cannot be opened"
        return
    # Links go last, so that a folder is known by its own name.
    for path in sorted(paths, key=os.path.islink):
        hidden = is_hidden or path.name.startswith((".", "__MACOSX"))
        if not (os.access(path, os.F_OK) and path.is_dir()):
            yield path, _kind(path, hidden)
        elif path.resolve() in seen:
            yield path, _LOOP
        else:
            yield from _entries(path, seen, hidden)


def _kind(path: Path, is_hidden: bool) -> str:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return "broken links and files that cannot be opened"
    if not is_hidden and path.suffix.lower() in (".parquet", ".pq"):
        return _PARQUET
    if not is_hidden and Image.registered_extensions().get(path.suffix.lower()) in FORMATS:
        return _PICTURE  # if it is none, reading it will say so
    with suppress(Exception), Image.open(path, formats=FORMATS):
        return "hidden pictures" if is_hidden else _PICTURE
    if is_hidden or path.name.lower() in ("thumbs.db", "desktop.ini"):
        return _SYSTEM
    named = (mimetypes.guess_type(path)[0] or "").partition("/")[0]
    with path.open("rb") as file:
        is_text = named == "text" or (named != "image" and b"\0" not in file.read(1024))
    return _TEXT if is_text else "files of an unknown format"


def _labels(folder: Path, pictures: list[Path]) -> list[str] | None:
    parts = [path.relative_to(folder).parts for path in pictures]
    if all(len(path) == 1 for path in parts):
        return None
    if loose := [path[0] for path in parts if len(path) == 1]:
        raise InputError(
            f"{folder} has sub-folders of images, but {loose[0]} lies outside them and so has no "
            "label. Move it into its class's folder or, for suspects, pass --ignore-labels."
        )
    labels = [path[0] for path in parts]
    splits = {label.lower() for label in labels} <= {"train", "test", "val", "valid", "validation"}
    if splits or len({path[0] for path in parts if len(path) > 2}) == len(set(labels)) == 1:
        raise InputError(f"Name the folder that holds the classes, such as {folder / labels[0]}.")
    return labels


def _pictures(folder: Path, paths: list[Path], labels: list[str] | None) -> ImageSet:
    names = [path.relative_to(folder).as_posix() for path in paths]

    def read(row: int) -> Readings:
        return decode(folder / names[row], str(folder / names[row]))

    return ImageSet(str(folder), names, read, labels, are_files=True)
