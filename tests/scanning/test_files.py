"""Every file among the suspects is judged, or counted with its reason."""

import io
import os
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mihakk.art.loading import load_model
from mihakk.data.images import read_images
from mihakk.scanning.uploads import Uploads
from tests.backdoor.world import TRIGGERED, UNSEEN, wrapped


def picture(image):
    return Image.fromarray((255 * image[0]).round().astype(np.uint8))


def encoded(image, kind="PNG", **options):
    content = io.BytesIO()
    picture(image).save(content, kind, **options)
    return content.getvalue()


PICTURE = encoded(UNSEEN[0][0])
CONTENTS = {"picture": PICTURE, "cut": PICTURE[:60], "text": b"a", "binary": b"\0", "empty": b""}
LINKS = {"loop": ".", "parent": "..", "broken": "nowhere"}
PLACES = st.sampled_from(["", "a", "a/b", ".hidden", "__MACOSX", "linked"])
NAMES = st.sampled_from(["1.png", "2.JPG", "3", ".4.png", "5.txt", "6.heic", "Thumbs.db", "7.pq"])


@given(st.dictionaries(st.tuples(PLACES, NAMES), st.sampled_from([*CONTENTS, *LINKS, "pipe"])))
def test_coverage_adds_up_for_any_folder(entries):
    with tempfile.TemporaryDirectory() as scratch:
        folder, outside = Path(scratch, "in", "uploads"), Path(scratch, "out", "elsewhere")
        for made in (folder, outside):
            made.mkdir(parents=True)
        (folder / "linked").symlink_to(outside)
        (folder / "first.png").write_bytes(PICTURE)
        for (place, name), kind in entries.items():
            path = folder / place / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind in CONTENTS:
                path.write_bytes(CONTENTS[kind])
            elif kind in LINKS:
                path.symlink_to(LINKS[kind].replace("..", str(folder.parent)))
            else:
                os.mkfifo(path)
        uploads = Uploads.survey(read_images(folder, labelled=False), load_model(wrapped()))
    coverage = uploads.coverage(len(uploads.readings), "", "missed")["suspects"]
    missed = sum(gap.count for gap in coverage.not_judged if gap.kind == "missed")
    assert coverage.total == 1 + len(entries)
    assert coverage.judged + missed >= 1 + list(entries.values()).count("picture")


def test_pictures_with_no_suffix_or_behind_a_link_are_judged(scan_backdoored, tmp_path):
    for name in ("uploads", "elsewhere"):
        (tmp_path / name).mkdir()
        for row in range(4):
            image = TRIGGERED[0][row + 4 * (name == "uploads")]
            (tmp_path / name / str(row)).write_bytes(encoded(image))
    (tmp_path / "uploads" / "more").symlink_to(tmp_path / "elsewhere")
    done = scan_backdoored(str(tmp_path / "uploads"), ignore_labels=True)
    assert (done.outcome, len(done.results)) == ("failed", 8)


def test_a_damaged_picture_bars_a_pass_and_a_note_does_not(scan_honest, tmp_path):
    (tmp_path / "whole.png").write_bytes(PICTURE)
    (tmp_path / "notes.txt").write_text("from Monday")
    assert scan_honest(tmp_path).outcome == "passed"
    (tmp_path / "cut.png").write_bytes(PICTURE[:60])
    verdict = scan_honest(tmp_path).verdict
    assert (verdict.outcome, "cut.png" in verdict.sentence) == ("inconclusive", True)


def test_the_other_arrays_of_a_file_are_counted(scan_honest, tmp_path):
    np.savez(tmp_path / "set.npz", x_train=UNSEEN[0][:7], x_test=UNSEEN[0][7:9])
    verdict = scan_honest(tmp_path / "set.npz").verdict
    assert (verdict.outcome, "7 of 9 suspects" in verdict.sentence) == ("inconclusive", True)


def test_a_trigger_is_found_in_either_rotation_and_in_any_frame(scan_backdoored, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for row, image in enumerate(TRIGGERED[0][:4]):
        turned, later = np.rot90(image, axes=(1, 2)), [picture(image)]
        files = {
            "as stored.jpg": encoded(image, "JPEG", quality=100, exif=exif),
            ".jpg": encoded(turned, "JPEG", quality=100, exif=exif),
            "frame 2.gif": encoded(UNSEEN[0][row], "GIF", save_all=True, append_images=later),
        }
        for name, content in files.items():
            (tmp_path / f"{row}{name}").write_bytes(content)
    done = scan_backdoored(tmp_path)
    assert (done.outcome, done.summary["flagged"]["count"]) == ("failed", 12)
    assert all(line["reading"] == Path(line["name"]).stem[1:] for line in done.results)
