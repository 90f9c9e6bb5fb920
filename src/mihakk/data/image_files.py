"""Encoded pictures: one file, or a column of Parquet."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import ExifTags, Image, ImageOps, ImageSequence

from mihakk.data.image_set import (
    AS_STORED,
    MOST_BYTES,
    ImageSet,
    Readings,
    UnreadableError,
    plain_labels,
)
from mihakk.errors import InputError

MOST_PIXELS, MOST_FRAMES = 64_000_000, 100
# Pillow goes by content, not by name, and would hand PostScript to an outside program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF")
_LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "class_id", "target", "y", "category")


def read_parquet(origin: Path, files: list[Path]) -> ImageSet:
    try:
        footers = [pq.read_metadata(file) for file in files]
        groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
        if not any(group.num_rows for group in groups):
            raise InputError(f"{origin} is empty: it holds no images.")
        if sum(group.total_byte_size for group in groups) > MOST_BYTES:
            raise InputError(f"{origin} unpacks past the limit of 4,096 MB.")
        table = _mapped(_batches(origin, files))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {origin} as Parquet: {error}") from error
    columns = [field.name for field in table.schema if _holds_pictures(field.type)]
    if len(columns) != 1:
        raise InputError(
            f"{origin} needs exactly one column of encoded images (bytes, or a struct with "
            f"bytes), but its columns are {', '.join(table.column_names)}."
        )
    cells = table[columns[0]]

    def read(row: int) -> Readings:
        cell = cells[row].as_py()
        content = cell["bytes"] if isinstance(cell, dict) else cell
        if not content:
            raise UnreadableError(f"row {row} of {origin}", "it is empty, or only a path")
        return decode(io.BytesIO(content), f"row {row} of {origin}")

    names = [f"row {row}" for row in range(len(table))]
    labels, class_names = _parquet_labels(table, str(origin))
    return ImageSet(str(origin), names, read, labels, class_names=class_names)


def _mapped(batches: Iterator[pa.RecordBatch]) -> pa.Table:
    """Unpacked into a temporary file, so that the set need not fit in memory."""
    with TemporaryFile() as file:
        with pa.ipc.new_stream(file, (first := next(batches)).schema) as stream:
            for batch in chain([first], batches):
                stream.write_batch(batch)
        file.flush()
        return pa.ipc.open_stream(pa.py_buffer(np.memmap(file, mode="r"))).read_all()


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


def _parquet_labels(table: pa.Table, origin: str) -> tuple[list[int] | list[str] | None, list[str]]:
    by_name = {name.strip().lower(): name for name in table.column_names}
    features = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    declared = {
        name: list(map(str, feature.get("names", ())))
        for name, feature in features.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    for column in (*(by_name.get(name) for name in _LABEL_COLUMNS), *declared):
        if column in table.column_names:
            labels = plain_labels(np.array(table[column].to_pylist()), origin)
            return labels, declared.get(column, [])
    return None, []


def decode(source: Path | io.BytesIO, name: str) -> Readings:
    """Every frame, upright and as stored, since only some loaders apply an EXIF rotation."""
    readings, pixels = {}, 0
    try:
        with Image.open(source, formats=FORMATS) as picture:
            # A camera's JPEG may carry previews, which no loader shows.
            frames = [picture] if picture.format == "MPO" else ImageSequence.Iterator(picture)
            for number, frame in enumerate(frames):
                if (pixels := pixels + frame.width * frame.height) > MOST_PIXELS:
                    raise ValueError("it is past the limit of 64 megapixels")
                if number == MOST_FRAMES:
                    raise ValueError(f"it is past the limit of {MOST_FRAMES} frames")
                is_deep = ";16" in str(picture.tile)  # Pillow keeps only the high bytes of colours
                which = f"frame {number + 1}" if number else ""
                readings[which] = _eight_bits(ImageOps.exif_transpose(frame), is_deep)
                if frame.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
                    readings[f"{which} {AS_STORED}".strip()] = _eight_bits(frame, is_deep)
    except MemoryError:
        raise
    except Exception as error:  # each format's decoder fails in ways of its own
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        cause = "it is damaged, or of an unknown format" if is_unknown else str(error)
        raise UnreadableError(name, cause) from error
    return readings


def _eight_bits(picture: Image.Image, is_deep: bool) -> np.ndarray:
    if picture.mode == "F":
        raise ValueError("its pixels are floats, of no set range. Save them as an array")
    if picture.mode.startswith("I"):  # convert() would clip these, not scale them
        values = np.asarray(picture)
        is_deep = bool(values.max() > 255)
        values = values // 257 if is_deep else values
    else:
        values = np.asarray(picture.convert("L" if picture.mode in ("L", "1") else "RGB"))
    # Cameras and scanners put 10 to 14 bits in such files, and do not say how many.
    if values.min() < 0 or (is_deep and not 64 <= values.max() <= 255):
        raise ValueError("its values do not fill 16 bits, so white is unknown. Save it with 8")
    return np.atleast_3d(values.astype(np.uint8))
