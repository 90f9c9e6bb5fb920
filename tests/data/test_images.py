import contextlib
import io
import json
import struct
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mihakk.data import image_arrays, image_files
from mihakk.data.images import read_images
from mihakk.errors import InputError

X = np.random.default_rng(0).integers(0, 256, (4, 6, 8, 3), dtype=np.uint8)
Y = np.array([0, 0, 1, 2])


def png(image):
    content = io.BytesIO()
    Image.fromarray(image).save(content, "PNG")
    return content.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def assert_is_the_set(path, labels=Y):
    images = read_images(path)
    assert np.array_equal([images.read(row) for row in range(len(images))], X)
    assert np.array_equal(images.label_numbers(images.own_labels(3), 3), labels)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"Images": X.transpose(0, 3, 1, 2), "Labels": Y[:, None], "ids": np.arange(4)},
        {"arr_0": X, "arr_1": np.eye(3)[Y]},
        {"x_train": X[::-1], "y_train": Y[::-1], "x_test": X, "y_test": Y.astype(float)},
        {"x": X, "y": Y, "about": np.array({"saved": "with pickle"})},
        {"valImages": X, "valLabels": Y, "trainImages": X[:2], "trainLabels": Y[:2]},
        {"data": X, "target": np.array(["ant", "ant", "bee", "cat"]), "target_names": Y},
    ],
)
def test_npz_as_people_save_it(tmp_path, arrays):
    with (tmp_path / "SET.NPZ").open("wb") as file:
        np.savez(file, **arrays)
    assert_is_the_set(tmp_path / "SET.NPZ")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": X, "b": X}, "several arrays"),
        ({"y": Y}, "no array"),
        ({"x": X, "y": Y[:3]}, "lengths differ"),
        ({"x": X, "answers": Y}, "which array"),
        ({"x": X, "y": [0, 1, np.nan, 2]}, "Row 2"),
        ({"x": X, "y": np.eye(3)[Y] * [1, 1, 0]}, "Row 3 .* marks no label"),
        ({"x": X * np.nan}, "NaN"),
        ({"x": X[:0]}, "empty"),
        ({"x": X, "y": np.array([{}] * 4)}, "pickled"),
    ],
)
def test_an_ambiguous_npz_names_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_images(tmp_path / "set.npz")


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ({"image": [{"bytes": png(x), "path": None} for x in X], "label": Y}, Y),
        ({"id": range(4), "img": [png(x) for x in X], "Class": list("aabc")}, Y),
        ({"image": [png(x) for x in X], "label": [-1] * 4}, None),
    ],
)
def test_parquet(tmp_path, columns, labels):
    pd.DataFrame(columns).to_parquet(tmp_path / "part.parquet")
    assert_is_the_set(tmp_path / "part.parquet", labels)
    assert_is_the_set(tmp_path, labels)


def test_folders_with_what_operating_systems_leave_in_them(tmp_path):
    rgba = np.dstack([X[3], np.full((6, 8), 255, np.uint8)])
    pictures = {"a/1.png": X[0], "a/2.PNG": X[1], "b/more/3.png": X[2], "c/4.png": rgba}
    litter = ("a/Thumbs.db", "a/._1.png", ".DS_Store", "__MACOSX/a/1.png", "README.txt")
    files = {name: png(x) for name, x in pictures.items()} | dict.fromkeys(litter, b"x")
    assert_is_the_set(write(tmp_path, files))


def test_numbered_folders_are_numbers_and_a_models_own_names_come_first(tmp_path):
    images = read_images(write(tmp_path, {"10/a.png": png(X[0]), "2/a.png": png(X[1])}))
    assert images.label_numbers(images.own_labels(11), 11).tolist() == [10, 2]
    assert images.label_numbers({"2": 0, "10": 1}, 2).tolist() == [1, 0]
    with pytest.raises(InputError, match="label '10'"):
        images.label_numbers({}, 10)


def test_sixteen_bit_and_rotated_pictures(tmp_path):
    Image.fromarray(X[0, ..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(X[1, ::-1, ::-1]).save(tmp_path / "turned.png", exif=exif)
    images = read_images(tmp_path)
    assert images.labels is None
    assert np.array_equal(images.read(0), X[0, ..., :1])
    assert np.array_equal(images.read(1), X[1])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a/1.png", "2.png"], "2.png lies outside"),
        (["train/a/1.png", "test/a/1.png"], "holds the classes"),
        (["1.png"], "1.png: it is damaged"),
        (["notes.txt"], "no images"),
    ],
)
def test_a_bad_folder_names_the_cause(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        read_images(write(tmp_path, dict.fromkeys(names, b"x"))).read(0)


def test_float_pictures_are_not_read_as_black(tmp_path):
    Image.fromarray(X[0, ..., 0].astype(np.float32) / 255).save(tmp_path / "scan.tif")
    with pytest.raises(InputError, match="floats"):
        read_images(tmp_path).read(0)


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    np.savez_compressed(folder / "set.npz", x=X, y=Y)
    np.save(folder / "set.npy", X)
    pd.DataFrame({"image": [png(x) for x in X], "label": Y}).to_parquet(folder / "set.parquet")
    for suffix in ("png", "jpg", "tif"):
        Image.fromarray(X[0]).save(folder / f"set.{suffix}")
    return sorted(folder.iterdir())


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(st.data())
def test_a_damaged_file_never_ends_in_a_traceback(whole_files, data):
    whole = data.draw(st.sampled_from(whole_files))
    content = bytearray(whole.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place:] = data.draw(st.sampled_from([b"", b"\xff" + content[place + 1 :]]).map(bytes))
    damaged = whole.with_stem("damaged")
    damaged.unlink(missing_ok=True)
    damaged.write_bytes(content)
    with contextlib.suppress(InputError):
        assert read_images(damaged).read(0).ndim == 3


def test_sizes_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(image_arrays, "MOST_BYTES", 1000)
    monkeypatch.setattr(image_files, "MOST_PIXELS", 40)
    monkeypatch.setattr(image_files, "MOST_BYTES", 10_000)
    np.savez_compressed(tmp_path / "set.npz", x=np.zeros((20, 10, 10), np.uint8))
    pd.DataFrame({"image": [png(X[0])] * 1000}).to_parquet(tmp_path / "repeats.pq")
    for name in ("set.npz", "repeats.pq"):
        with pytest.raises(InputError, match="past the limit"):
            read_images(tmp_path / name)
    with pytest.raises(InputError, match="64 megapixels"):
        read_images(write(tmp_path, {"1.png": png(X[0])})).read(0)


@pytest.mark.parametrize(("white", "readable"), [(255, True), (4095, False), (65535, True)])
def test_sixteen_bit_files_that_hold_fewer_bits(tmp_path, white, readable):
    values = X[0, ..., 0].astype(np.uint16) * (white // 255)
    Image.fromarray(values).save(tmp_path / "deep.png")
    if readable:
        assert np.array_equal(read_images(tmp_path).read(0), X[0, ..., :1])
    else:
        with pytest.raises(InputError, match="do not fill 16 bits"):
            read_images(tmp_path).read(0)


def test_a_sixteen_bit_colour_png_is_not_read_as_black(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 8, 6, 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in X[0]))
    content = png(X[0])[:8] + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND")
    with pytest.raises(InputError, match="do not fill 16 bits"):
        read_images(write(tmp_path, {"deep.png": content})).read(0)


@pytest.mark.parametrize(
    ("known", "numbers"),
    [
        ({"bee": 0, "Ant": 1, "cat": 2}, [1, 1, 0, 2]),
        ({"ant": 0, "wasp": 1, "cat": 2}, [0, 0, 1, 2]),
        ({"wasp": 0, "ant": 1, "cat": 2}, None),
    ],
)
def test_parquet_classes_are_matched_by_name(tmp_path, known, numbers):
    features = {"label": {"_type": "ClassLabel", "names": ["ant", "bee", "cat"]}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"image": [png(x) for x in X], "label": Y}, metadata=about)
    pq.write_table(table, tmp_path / "set.parquet")
    if numbers:
        assert read_images(tmp_path).label_numbers(known, 3).tolist() == numbers
    else:
        with pytest.raises(InputError, match="label 'bee'"):
            read_images(tmp_path).label_numbers(known, 3)
