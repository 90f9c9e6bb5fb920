"""Encoded pictures, in folders or in Parquet."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

from mihakk.data.images import MOST_BYTES, ImageSet, plain_labels
from mihakk.errors import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
SUFFIXES |= {".ppm", ".pgm", ".avif"}
MOST_PIXELS = 64_000_000
# Pillow goes by content, not by name, and would hand PostScript to an outside program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF")
_LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "class_id", "target", "y", "category")


def read_folder(folder: Path) -> ImageSet:
    files = sorted(
        path
        for path in (*folder.glob("*"), *folder.glob("*/**/*"))
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    shards = [path for path in files if path.suffix.lower() == ".parquet"]
    if shards and not pictures:
        return read_parquet(folder, shards)
    parts = [path.relative_to(folder).parts for path in pictures]
    if all(len(path) == 1 for path in parts):
        return read_pictures(folder, pictures, None)
    if loose := [path[0] for path in parts if len(path) == 1]:
        raise InputError(
            f"{folder} has sub-folders of images, but {loose[0]} lies outside them and so has no "
            "label. Move it into its class's folder, or out of the way."
        )
    labels = [path[0] for path in parts]
    splits = {label.lower() for label in labels} <= {"train", "test", "val", "valid", "validation"}
    if splits or len({path[0] for path in parts if len(path) > 2}) == len(set(labels)) == 1:
        raise InputError(f"Name the folder that holds the classes, such as {folder / labels[0]}.")
    return read_pictures(folder, pictures, labels)


def read_pictures(folder: Path, paths: list[Path], labels: list[str] | None) -> ImageSet:
    names = [path.relative_to(folder).as_posix() for path in paths]
    return ImageSet(str(folder), names, lambda row: _decode(paths[row], str(paths[row])), labels)


def read_parquet(origin: Path, files: list[Path]) -> ImageSet:
    try:
        footers = [pq.read_metadata(file) for file in files]
        groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
        if not any(group.num_rows for group in groups):
            raise InputError(f"{origin} is empty: it holds no images.")
        if sum(group.total_byte_size for group in groups) > MOST_BYTES:
            raise InputError(f"{origin} unpacks past the limit of 4,096 MB.")
        table = pa.Table.from_batches(_batches(origin, files))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {origin} as Parquet: {error}") from error
    columns = [field.name for field in table.schema if _holds_pictures(field.type)]
    if len(columns) != 1:
        raise InputError(
            f"{origin} needs exactly one column of encoded images (bytes, or a struct with "
            f"bytes), but its columns are {', '.join(table.column_names)}."
        )
    cells = table[columns[0]]

    def read(row: int) -> np.ndarray:
        cell = cells[row].as_py()
        content = cell["bytes"] if isinstance(cell, dict) else cell
        if not content:
            raise InputError(f"Row {row} of {origin} holds no image, or only a path to one.")
        return _decode(io.BytesIO(content), f"row {row} of {origin}")

    names = [f"row {row}" for row in range(len(table))]
    return ImageSet(str(origin), names, read, _parquet_labels(table, str(origin)))


def _batches(origin: Path, files: list[Path]) -> Iterator[pa.RecordBatch]:
    """A footer counts a repeated image once, so the limit is kept while unpacking too."""
    size = 0
    for file in files:
        for batch in pq.ParquetFile(file).iter_batches(256):
            if (size := size + batch.nbytes) > MOST_BYTES:
                raise InputError(f"{origin} unpacks past the limit of 4,096 MB.")
            yield batch


def _holds_pictures(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _parquet_labels(table: pa.Table, origin: str) -> list[int] | list[str] | None:
    by_name = {name.strip().lower(): name for name in table.column_names}
    features = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    declared = [
        name
        for name, feature in features.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    ]
    for column in (*(by_name.get(name) for name in _LABEL_COLUMNS), *declared):
        if column in table.column_names:
            return plain_labels(np.array(table[column].to_pylist()), origin)
    return None


def _decode(source: Path | io.BytesIO, name: str) -> np.ndarray:
    try:
        with Image.open(source, formats=_FORMATS) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(f"{picture.width}x{picture.height} is past 64 megapixels")
            upright = ImageOps.exif_transpose(picture)
            if upright.mode == "F":
                raise ValueError("its pixels are floats, of no set range. Save them as an array")
            if upright.mode.startswith("I"):  # 16 bits, which convert() would clip, not scale
                return (np.asarray(upright) // 257).astype(np.uint8)[..., None]
            plain = upright.convert("L" if upright.mode in ("L", "1") else "RGB")
            return np.atleast_3d(np.asarray(plain))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"Cannot read {name}: {cause}.") from error
