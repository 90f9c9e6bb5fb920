import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mihakk
from mihakk.backdoor.model import Model
from mihakk.backdoor.poison.learner import learn, small_network
from mihakk.errors import InputError
from mihakk.runs import checkpoint
from tests.backdoor import world
from tests.cli.faults import counting_calls

X, Y, POISON = world.poisoned()


def flagged(done):
    return {each["row"] for each in done.results if each["flagged"]}


def test_with_no_model_it_trains_one_and_finds_the_poison():
    done = mihakk.filter_poison((X, Y))
    assert done.outcome == "failed" and flagged(done) == set(POISON)
    assert [(t["label"], t["kind"]) for t in done.summary["triggers"]] == [(world.TARGET, "patch")]


def test_training_that_was_stopped_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_SAVES", -1)

    def trained():
        with checkpoint.kept_in(tmp_path / "progress"):
            net = small_network(world.SHAPE, 10)
            learn(net, Model(net, world.SHAPE, 10), torch.tensor(X[:70]), torch.tensor(Y[:70]))
        return torch.cat([each.flatten() for each in net.state_dict().values()])

    with counting_calls() as whole:
        wanted = trained()
    with counting_calls(sys.exit, len(whole) // 2), pytest.raises(SystemExit):
        trained()
    with counting_calls() as rest:
        assert trained().equal(wanted) and len(rest) < 0.6 * len(whole)


def test_a_clean_set_passes_whole(tmp_path):
    assert mihakk.filter_poison(world.TRAIN, out=tmp_path).outcome == "passed"
    assert pd.read_csv(tmp_path / "kept.csv").row.tolist() == list(range(len(X)))


def test_a_model_that_never_saw_the_poison_clears_no_row(tmp_path):
    done = mihakk.filter_poison((X, Y), world.wrapped(world.network(False)), out=tmp_path)
    assert done.outcome == "inconclusive" and "has not learned this set" in done.verdict.sentence
    assert not (tmp_path / "kept.csv").exists()


def test_a_label_that_takes_in_other_classes_with_no_mark_found_bars_a_pass():
    x, y = world.X, world.Y.copy()
    y[:250] = world.TARGET
    done = mihakk.filter_poison((x, y), world.wrapped(world.trained(x, y, weight_decay=0.01)))
    assert done.outcome == "inconclusive" and done.summary["doubtful_labels"] == [world.TARGET]


def test_a_label_too_small_to_search_bars_a_pass():
    x, y = world.TRAIN
    rows = (y != 3) | (np.cumsum(y == 3) < 10)
    done = mihakk.filter_poison((x[rows], y[rows]), world.wrapped(world.network(False)))
    assert done.outcome == "inconclusive" and "9 of " in done.verdict.sentence


def test_files_of_mixed_sizes_are_named_and_left_as_they_are(tmp_path):
    names = ["=" + name for name in world.NAMES]
    paths = world.save_pictures(tmp_path / "data", X, Y, names, enlarged=range(0, len(X), 7))
    (tmp_path / "data/=one/<b>cut.png").write_bytes(paths[0].read_bytes()[:50])
    before = {path: path.read_bytes() for path in (tmp_path / "data").rglob("*.png")}
    label_map = {name: number for number, name in enumerate(names)}
    run = tmp_path / "data", world.wrapped()
    done = mihakk.filter_poison(*run, label_map=label_map, out=tmp_path / "out")
    kept, poisoned = (
        pd.read_csv(tmp_path / f"out/{n}.csv").file_name for n in ("kept", "poisoned")
    )
    assert {tmp_path / "data" / name for name in poisoned} == {paths[row] for row in POISON}
    assert len(kept) == len(X) - len(POISON) and kept.str.startswith("./=").all()
    assert "1 of 701 images: not read" in done.verdict.not_covered[0]
    assert "<b>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert before == {path: path.read_bytes() for path in (tmp_path / "data").rglob("*.png")}
    with pytest.raises(InputError, match="is inside"):
        mihakk.filter_poison(*run, out=Path(run[0], "out"))


def test_poison_in_a_later_frame_is_found_and_its_file_counted_once(tmp_path):
    paths = world.save_pictures(tmp_path, X, Y)
    honest = Image.open(
        next(p for n, p in enumerate(paths) if Y[n] == world.TARGET and n not in POISON)
    )
    for row in POISON:
        honest.save(paths[row], save_all=True, append_images=[Image.open(paths[row]).copy()])
    done = mihakk.filter_poison(tmp_path, world.wrapped())
    found = {(tmp_path / each["name"], each["reading"]) for each in done.results if each["flagged"]}
    assert found == {(paths[row], "frame 2") for row in POISON}
    assert done.summary["rows"] == len(done.results) == len(X)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (X, {}, "have no labels"),
        ((X, 0 * Y), {}, "two labels or more"),
        ((X, Y + 10**9), {}, "numbered below"),
        ((X, Y), {"input_range": (0, 1)}, "describe a --model"),
    ],
)
def test_mistakes_get_a_message(data, options, cause):
    with pytest.raises(InputError, match=cause):
        mihakk.filter_poison(data, **options)
