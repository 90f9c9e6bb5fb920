"""`mihakk.scan`: its arguments, its checks, and the run that a folder belongs to."""

import asyncio
import math

import numpy as np
import pytest
import torch
from art.defences.preprocessor import GaussianAugmentation
from art.estimators.classification import KerasClassifier

import mihakk
from mihakk.backdoor import reversal
from mihakk.errors import InputError
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED

FEW = CLEAN[0][:60], CLEAN[1][:60]
SUSPECTS = TRIGGERED[0][:8]


def hooked(change, **settings):
    network = world.network()
    network.register_forward_hook(lambda _, inputs, logits: change(logits))
    return world.wrapped(network, **settings)


def broken_checks(done):
    return [check.name for check in done.verdict.checks if check.holds is False]


@pytest.mark.parametrize(
    "arguments",
    [
        {"false_alarm_rate": math.nan},
        {"false_alarm_rate": "5%"},
        {"input_range": (0, math.nan)},
        {"input_range": 255},
        {"rule": "strict"},
        {"labels": [0]},
        {"suspects": None, "labels": [0.5]},
        {"suspects": None, "rule": "paper"},
        {"suspects": (SUSPECTS, [0])},
        {"suspects": np.zeros(5)},
        {"clean": CLEAN[0]},
        {"model": world.network()},
    ],
)
def test_bad_arguments_are_refused(arguments, tmp_path):
    given = {"model": world.wrapped(), "clean": FEW, "suspects": SUSPECTS} | arguments
    with pytest.raises(InputError):
        mihakk.scan(**given, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_belongs_to_one_model_its_data_and_its_settings(tmp_path):
    calls, out = [], tmp_path / "out"
    given = {"model": hooked(calls.append), "clean": FEW, "suspects": SUSPECTS}
    given["calibration"] = tmp_path / "saved.npz"
    first = mihakk.scan(**given, out=out)
    stored, work = {file: file.read_bytes() for file in out.iterdir()}, len(calls)
    assert mihakk.scan(**given, out=str(out)) == first
    assert len(calls) - work < work / 50

    unseen = world.network()
    unseen[1].weight.data[0, -1] += 1  # of a pixel that is always dark
    for change in [
        {"model": world.wrapped(unseen)},
        {"model": hooked(lambda logits: 2 * logits)},
        {"clean": (FEW[0], np.r_[FEW[1][:-1], (FEW[1][-1] + 1) % 10])},
        {"suspects": SUSPECTS[1:]},
        {"suspects": (SUSPECTS, [0] * 8)},
        {"false_alarm_rate": 0.1},
    ]:
        with pytest.raises(InputError, match="another run"):
            mihakk.scan(**given | change, out=out)
    assert {file: file.read_bytes() for file in out.iterdir()} == stored


def test_another_commands_results_are_safe_beside_a_stopped_scans_progress(tmp_path):
    (tmp_path / "unfinished.sqlite").touch()
    (tmp_path / "results.jsonl").write_text("mine")
    with pytest.raises(InputError, match="already holds"):
        mihakk.scan(world.wrapped(), FEW, SUSPECTS, out=tmp_path)
    assert (tmp_path / "results.jsonl").read_text() == "mine"


@pytest.mark.parametrize("error", [SystemExit(0), asyncio.CancelledError(), GeneratorExit()])
def test_whatever_a_model_raises_is_an_error_and_no_verdict(error):
    def fail(logits):
        raise error

    with pytest.raises(InputError, match=f"The model raised {type(error).__name__}"):
        mihakk.scan(hooked(fail), FEW, SUSPECTS)


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda logits: 0 * logits + torch.arange(10), "beats_a_constant"),
        (lambda logits: logits[:, [1, 0, 3, 2, 4, 5, 6, 7, 8, 9]], "labels_fit"),
        (lambda logits: logits + logits.std() * torch.randn_like(logits), "same_twice"),
    ],
)
def test_a_model_that_fails_a_check_is_not_judged(change, check, tmp_path):
    torch.manual_seed(0)
    done = mihakk.scan(hooked(change), CLEAN, SUSPECTS, out=tmp_path)
    assert (done.outcome, done.summary["inconclusive"], done.results) == ("inconclusive", True, [])
    assert check in broken_checks(done)


def test_a_predict_that_differs_from_its_network_is_not_judged():
    classifier = world.wrapped()
    classifier.predict = lambda x: np.roll(world.wrapped().predict(x), 1, 1)
    assert broken_checks(mihakk.scan(classifier, FEW, SUSPECTS)) == ["own_answers"]


def test_a_model_that_changes_midway_gets_no_verdict():
    calls = []

    def drifting(logits):
        calls.append(0)
        return logits * (1 if len(calls) < 50 else 3)

    done = mihakk.scan(hooked(drifting), FEW, SUSPECTS)
    assert (done.outcome, broken_checks(done)) == ("inconclusive", ["same_twice"])


def test_a_random_defence_is_judged_and_keeps_its_folder(tmp_path):
    np.random.seed(0)
    noise = GaussianAugmentation(0.05, augmentation=False, apply_fit=False, apply_predict=True)
    classifier = world.wrapped(preprocessing_defences=noise)
    first, second = (mihakk.scan(classifier, FEW, SUSPECTS, out=tmp_path) for _ in range(2))
    assert (first.outcome, second) == ("failed", first)


def test_a_keras_classifier_is_judged_and_known_by_its_weights():
    pytest.importorskip("keras")
    model = world.keras_twin(world.network(), "softmax")
    model.compile(loss="categorical_crossentropy")
    done = mihakk.scan(KerasClassifier(model, clip_values=(0, 1)), FEW, SUSPECTS)
    assert (done.outcome, len(done.verdict.provenance["model"]["digest"])) == ("failed", 64)


def test_the_callers_classifier_is_left_as_it_was():
    classifier = world.wrapped(world.network().train(), clip_values=None)
    mihakk.scan(classifier, FEW, SUSPECTS)
    assert (classifier.clip_values, classifier.model.training) == (None, True)


def test_labels_report_what_was_solved_beside_them_and_what_was_left_out():
    done = mihakk.scan(world.wrapped(), CLEAN, labels=[3, 4])
    assert (done.outcome, done.summary["target_labels"]) == ("failed", [world.TARGET])
    assert "Left out by your options: 8 of 10 target labels" in done.verdict.sentence


def test_past_ten_classes_there_is_no_pass_without_the_search_by_source(monkeypatch):
    monkeypatch.setattr(reversal, "STEPS", 30)
    network = world.trained(*world.TRAIN, classes=11)
    verdict = mihakk.scan(world.wrapped(network, classes=11), CLEAN).verdict
    assert (verdict.outcome, verdict.coverage["source classes"].judged) == ("inconclusive", 0)
    assert "--labels 0-10" in verdict.next_steps[0]
