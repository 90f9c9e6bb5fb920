import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from mihakk import audit
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.auditing.metrics import metrics
from mihakk.errors import InputError
from tests.text_models import Recording, hashed_words, stubborn

TEXTS, LABELS = sample_reviews("test")


@given(st.integers(2, 4), st.data())
def test_metrics_agree_with_scikit_learn(classes, data):
    label = st.integers(0, classes - 1)
    pairs = [(1, 1), *data.draw(st.lists(st.tuples(label, label)))]
    found = metrics({pair: pairs.count(pair) for pair in pairs}, classes)
    expected = precision_recall_fscore_support(
        *zip(*pairs, strict=True), average="binary" if classes == 2 else "macro", zero_division=0
    )
    for name, value in zip(("precision", "recall", "f1"), expected, strict=False):
        assert found[name]["value"] == pytest.approx(value)
        assert found[name]["low"] - 1e-9 <= value <= found[name]["high"] + 1e-9


def test_only_rows_that_held_count_as_robust():
    done = audit(stubborn, ["درس سهل", "easy", "ممل", "شرح", ""], [1, 1, 0, None, 1], "ar-max")
    statuses = [line["status"] for line in done.results]
    assert statuses == ["held", "untested", "skipped", "error", "untested"]
    recipe = done.summary["recipes"]["ar-max"]
    assert recipe["accuracy_under_attack"]["value"] == 0.2
    assert [point["accuracy"]["value"] for point in recipe["by_edits"]] == [0.6] + [0.2] * 5


def test_the_curve_follows_the_edits_of_each_flip():
    done = audit(sample_model(), TEXTS, LABELS)
    flips = [r for r in done.results if (r["recipe"], r["status"]) == ("ar-spelling", "flipped")]
    curves = {name: recipe["by_edits"] for name, recipe in done.summary["recipes"].items()}
    expected = [sum(len(flip["edits"]) <= edits for flip in flips) for edits in range(6)]
    assert [point["flip_rate"]["count"] for point in curves["ar-spelling"]] == expected
    assert [point["edits"] for point in curves["ar-attack5"]] == [0, 5]


def test_transfer_matches_classes_by_name():
    def named(order):
        def model(texts):
            return sample_model().predict_proba(texts)[:, order]

        model.classes_ = np.array(["neg", "pos"])[order]
        return model

    recipe = audit(named([0, 1]), TEXTS, recipes="ar-max", transfer_to=named([1, 0])).summary
    recipe = recipe["recipes"]["ar-max"]
    assert recipe["transfer_rate"]["count"] == recipe["flipped"] > 0


def lines_in(folder):
    return sorted((folder / "results.jsonl").read_bytes().splitlines())


def test_a_run_cut_short_resumes_with_nothing_lost_or_doubled(tmp_path):
    whole = audit(Recording(hashed_words), TEXTS, out=tmp_path)
    expected, path = lines_in(tmp_path), tmp_path / "results.jsonl"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    first, second = Recording(hashed_words), Recording(hashed_words)
    audit(first, TEXTS)
    assert audit(second, TEXTS, out=tmp_path) == whole
    assert lines_in(tmp_path) == expected
    assert len(second.seen) < len(first.seen) * 0.7


def test_rows_that_failed_get_another_try(tmp_path):
    def flaky(texts):
        return 1 / 0 if TEXTS[0] in texts else hashed_words(texts)

    assert audit(flaky, TEXTS, out=tmp_path).results[0]["status"] == "error"
    assert audit(hashed_words, TEXTS, out=tmp_path) == audit(hashed_words, TEXTS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": stubborn}, "model answers"),
        ({"texts": TEXTS[:3]}, "texts and labels"),
        ({"max_edits": 1}, "recipes"),
        ({"seed": 1}, "seed"),
    ],
)
def test_another_runs_results_are_never_overwritten(tmp_path, change, cause):
    run = {"model": hashed_words, "texts": TEXTS[:2], "out": tmp_path}
    audit(**run)
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    with pytest.raises(InputError, match=cause):
        audit(**run | change)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}


def test_a_folder_in_other_hands_is_refused(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="right now"):
        audit(hashed_words, TEXTS, out=tmp_path)
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="already holds"):
        audit(hashed_words, TEXTS, out=tmp_path)


def test_odd_characters_come_back_from_the_files(tmp_path):
    text = "سهل \ud83d \u2028 \x85 جدا"
    assert audit(stubborn, [text], out=tmp_path).results[0]["text"] == text
    assert len((tmp_path / "results.jsonl").read_text(encoding="utf-8").splitlines()) == 3


def test_a_stored_folder_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "stored")
    stored = [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]
    summary = json.loads((folder / "summary.json").read_bytes())
    again = audit(hashed_words, ["درس سهل", "شرح طويل ممل", "easy"], out=folder)
    assert sorted(again.results, key=str) == sorted(stored, key=str)
    assert summary.items() <= again.summary.items() and again.outcome == "passed"


def test_results_made_with_earlier_edits_are_never_joined_by_new_ones(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "stored")
    kept = lines_in(folder)[:3]
    (folder / "results.jsonl").write_bytes(b"\n".join([*kept, b""]))
    again = audit(hashed_words, ["درس سهل", "شرح طويل ممل", "easy"], out=folder)
    assert lines_in(folder) == kept and again.outcome == "inconclusive"
    assert "an earlier release's edits" in again.verdict.sentence


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"texts": "سهل"}, "list of strings"),
        ({"texts": []}, "no texts"),
        ({"texts": ["سهل", float("nan")]}, "Text 1"),
        ({"labels": [1, 0]}, "1 texts but 2 labels"),
        ({"group_by": "dialect"}, "a value for each text"),
        ({"group_by": ["a", "b"]}, "1 texts but 2 values"),
        ({"baseline": "nowhere"}, "no finished audit"),
        ({"max_edits": 0}, "max_edits"),
        ({"model": 3}, "Cannot use 3 as a model"),
        ({"model": lambda texts: 1 / 0}, "ZeroDivisionError"),
        ({"transfer_to": lambda texts: [[1.0, 2, 3]] * len(texts)}, "must be the same"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        audit(**{"model": stubborn, "texts": ["سهل"], **arguments})
