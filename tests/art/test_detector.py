import json
from pathlib import Path

import numpy as np
import pytest
import torch
from art.defences.detector.poison import PoisonFilteringDefence
from art.estimators.classification import SklearnClassifier
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from mihakk.art import GroundTruthLabelDetector, blended_trigger
from mihakk.errors import InputError
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED, UNSEEN


@pytest.fixture(scope="module")
def detector():
    return GroundTruthLabelDetector(world.wrapped(), clean=CLEAN)


def test_triggers_are_flagged_and_located(detector):
    findings = detector.inspect(*TRIGGERED)
    assert findings.flagged.mean() >= 0.95
    assert np.array_equal(findings.flagged, findings.p_value <= 0.05)
    location = findings.location_of(np.arange(10)).mean(0)
    assert max(np.unravel_index(location.argmax(), location.shape)) < 2


def test_honest_mistakes_mostly_pass_and_right_answers_always_do(detector):
    findings = detector.inspect(*UNSEEN)
    wrong = findings.predicted != UNSEEN[1]
    assert wrong.sum() > 20
    assert findings.flagged[wrong].mean() < 0.15
    assert not findings.flagged[~wrong].any()
    assert (findings.p_value[~wrong] == 1).all()


def test_without_labels_the_rate_is_of_all_clean_inputs(detector):
    assert detector.inspect(TRIGGERED[0]).flagged.mean() >= 0.9
    assert 0.01 < detector.inspect(UNSEEN[0]).flagged.mean() < 0.09


def test_screening_takes_three_passes_an_image():
    net, passes = world.network(), []
    net.register_forward_hook(lambda _, inputs, output: passes.append(len(output)))
    detector = GroundTruthLabelDetector(world.wrapped(net), clean=CLEAN)
    detector.inspect(UNSEEN[0][:1])
    passes.clear()
    detector.inspect(UNSEEN[0])
    assert sum(passes) == 3 * len(UNSEEN[0]) + 16  # those see that the model has not changed


def test_the_rate_holds_when_every_clean_image_is_also_a_host():
    few = GroundTruthLabelDetector(world.wrapped(), clean=(CLEAN[0][:45], CLEAN[1][:45]))
    assert few.inspect(UNSEEN[0][:200]).flagged.mean() < 0.15


def test_the_l1_table_is_solved_only_when_asked_for():
    net, calls = world.network(), []
    net[1].register_forward_hook(lambda *_: calls.append(1))
    findings = GroundTruthLabelDetector(world.wrapped(net), clean=CLEAN).inspect(*TRIGGERED)
    calls.clear()
    assert findings.l1.shape == (40, 10)
    assert len(calls) > 100
    calls.clear()
    assert findings.anomaly_index.shape == (40,)
    assert not calls


def test_the_papers_rule_is_an_index_over_two_and_needs_no_clean_data():
    x, y = TRIGGERED
    findings = GroundTruthLabelDetector(world.wrapped(), rule="paper").inspect(x, y)
    others = findings.l1[:, 1:]
    centre = np.median(others, 1)
    spread = np.median(np.abs(others - centre[:, None]), 1)
    index = (centre - findings.l1[np.arange(40), y]) / spread
    fooled = findings.predicted == world.TARGET
    np.testing.assert_allclose(findings.anomaly_index[fooled], index[fooled], rtol=1e-4)
    assert np.array_equal(findings.flagged, findings.anomaly_index > 2)
    assert findings.flagged.any()


def test_a_retrained_model_is_calibrated_again():
    net = world.network(backdoored=False)
    detector = GroundTruthLabelDetector(world.wrapped(net), clean=CLEAN)
    detector.calibrate()
    net.load_state_dict(world.network().state_dict())
    fresh = GroundTruthLabelDetector(world.wrapped(), clean=CLEAN)
    assert np.array_equal(detector.inspect(*TRIGGERED).score, fresh.inspect(*TRIGGERED).score)


def test_too_little_data_says_what_would_do():
    few = CLEAN[0][:30], CLEAN[1][:30]
    with pytest.raises(
        InputError, match=r"needs 39 honest mistakes.*200 clean images.*rate to 0\.0"
    ):
        GroundTruthLabelDetector(world.wrapped(), clean=few).inspect(*TRIGGERED)


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.full((2, 1, 12, 12), np.nan), None, "NaN"),
        (np.zeros((2, 12, 12, 1)), None, "channel axis"),
        (np.zeros((1, 12, 12)), None, "batch axis"),
        (np.zeros((0, 1, 12, 12)), None, "empty"),
        ((world.X[:2] * 255).astype(np.uint8), None, "range"),
        (world.X[:2], [1], "lengths differ"),
        (world.X[:2], [1, 10], "label 10"),
        (world.X[:2], [1, 0.5], "label 0.5"),
        (world.X[:2], ["cat", "dog"], "class numbers"),
        (world.X[:2], np.zeros((2, 10)), "marks no label"),
    ],
)
def test_bad_input_names_its_cause(detector, x, y, cause):
    with pytest.raises(InputError, match=cause):
        detector.inspect(x, y)


class Spoiled(nn.Module):
    def __init__(self, spoil):
        super().__init__()
        self.net, self.spoil = world.network(), spoil

    def forward(self, x):
        return self.spoil(self.net(x))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda z: z * torch.nan, "NaN"),
        (lambda z: z[:, :7], "nb_classes"),
        (lambda z: z.detach(), "no gradients"),
        (lambda z: z @ z, "raised RuntimeError"),
        (lambda z: z.exp().log_(), "raised RuntimeError when asked for a gradient"),
        (lambda z: z.round(), "no gradients"),
        (lambda z: z.roll(1, 1), "label order: "),
        (lambda z: z * 0, "input range"),
    ],
)
def test_a_broken_model_names_its_cause(spoil, cause):
    with pytest.raises(InputError, match=cause):
        GroundTruthLabelDetector(world.wrapped(Spoiled(spoil)), clean=CLEAN).inspect(*TRIGGERED)


def test_a_model_that_detaches_its_input_names_the_cause():
    net = world.network()
    net[1].register_forward_pre_hook(lambda _, inputs: inputs[0].detach())
    with pytest.raises(InputError, match="no gradients"):
        GroundTruthLabelDetector(world.wrapped(net), clean=CLEAN)


def test_an_estimator_without_gradients_is_refused_where_they_are_needed():
    tree = SklearnClassifier(DecisionTreeClassifier().fit(world.X.reshape(-1, 144), world.Y))
    with pytest.raises(InputError, match="gradients"):
        GroundTruthLabelDetector(tree, rule="paper")
    with pytest.raises(InputError, match="gradients"):
        GroundTruthLabelDetector(tree, *world.TRAIN).detect_poison()


def test_a_saved_calibration_gives_the_same_verdicts_for_that_model_only(detector, tmp_path):
    file = tmp_path / "calibration"
    detector.save_calibration(file)
    loaded = GroundTruthLabelDetector(world.wrapped(), calibration=file)
    for arrays in (TRIGGERED, TRIGGERED[:1]):
        assert np.array_equal(loaded.inspect(*arrays).score, detector.inspect(*arrays).score)
    for other in (world.wrapped(world.network(False)), world.wrapped(preprocessing=(0, 0.8))):
        with pytest.raises(InputError, match="different model"):
            GroundTruthLabelDetector(other, calibration=file)
    with pytest.raises(InputError, match="saved calibration holds"):
        loaded.set_params(false_alarm_rate=0.001)
        loaded.inspect(*TRIGGERED)


def test_large_images_take_fewer_passes_and_keep_their_calibration(tmp_path):
    def large(x):
        return x.repeat(9, 2).repeat(9, 3)

    net, passes = nn.Sequential(nn.AvgPool2d(9), world.network()), []
    net[0].register_forward_hook(lambda _, inputs, output: passes.append(len(output)))
    classifier, x = world.wrapped(net, shape=(1, 108, 108)), large(TRIGGERED[0][:20])
    detector = GroundTruthLabelDetector(
        classifier, clean=(large(CLEAN[0]), CLEAN[1]), false_alarm_rate=0.1
    )
    detector.save_calibration(tmp_path / "large.npz")
    passes.clear()
    findings = detector.inspect(x, TRIGGERED[1][:20])
    assert sum(passes) < 50 * len(x)
    assert findings.flagged.mean() >= 0.9
    loaded = GroundTruthLabelDetector(classifier, calibration=tmp_path / "large.npz")
    loaded.set_params(false_alarm_rate=0.1)
    assert np.array_equal(loaded.inspect(x, TRIGGERED[1][:20]).score, findings.score)


def test_saving_never_replaces_another_kind_of_file(detector, tmp_path):
    np.savez(tmp_path / "data.npz", x=world.X[:2])
    with pytest.raises(InputError, match="not a calibration"):
        detector.save_calibration(tmp_path / "data.npz")
    assert list(np.load(tmp_path / "data.npz")) == ["x"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_calibration_of_each_released_version_still_opens(version):
    here, net = Path(__file__).parent, world.network()
    with np.load(here / "version_1" / "weights.npz") as weights:
        net.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    file = here / f"version_{version}" / "calibration.npz"
    stored = GroundTruthLabelDetector(world.wrapped(net), calibration=file)
    assert stored.inspect(*TRIGGERED).flagged.mean() >= 0.95
    assert stored.inspect(UNSEEN[0][:200]).flagged.mean() < 0.1


@pytest.mark.parametrize("clean", [None, CLEAN], ids=["alone", "with clean data"])
def test_the_filter_drops_exactly_the_poison(clean):
    x, y, rows = world.poisoned()
    defence = GroundTruthLabelDetector(world.wrapped(), x, np.eye(10)[y], clean=clean)
    report, is_clean = defence.detect_poison()
    assert isinstance(defence, PoisonFilteringDefence)
    assert np.array_equal(np.flatnonzero(np.array(is_clean) == 0), rows)
    assert report["triggers"] == [{"label": 0, "kind": "patch", "rows": rows.tolist()}]
    matrix = json.loads(defence.evaluate_defence(np.array(is_clean)))
    assert matrix["class_0"]["TruePositive"]["numerator"] == len(rows)


def test_the_filter_finds_an_overlay():
    x, y, rows = world.poisoned(blended_trigger(0.2))
    _, is_clean = GroundTruthLabelDetector(world.wrapped(world.trained(x, y)), x, y).detect_poison()
    assert np.array_equal(np.flatnonzero(np.array(is_clean) == 0), rows)


def test_a_mark_that_defines_a_class_is_not_poison():
    x, y = world.TRAIN[0].copy(), world.TRAIN[1].copy()
    y[:70], y[70:] = 0, y[70:].clip(1)
    x[:70] = world.TRIGGER(x[:70])
    report, _ = GroundTruthLabelDetector(world.wrapped(world.trained(x, y)), x, y).detect_poison()
    assert report["poisoned"] == 0


def test_the_filter_leaves_a_clean_set_whole_even_with_duplicates():
    x, y = (np.concatenate([array, array[[3] * 40]]) for array in world.TRAIN)
    report, _ = GroundTruthLabelDetector(world.wrapped(world.network(False)), x, y).detect_poison()
    assert report["poisoned"] == 0


@pytest.mark.parametrize("clean", [None, CLEAN], ids=["alone", "with clean data"])
@pytest.mark.parametrize("attack", ["all-to-one", "one-to-one", "all-to-all"])
def test_a_model_that_never_learned_the_set_cannot_clear_it(attack, clean):
    x, y, _ = world.poisoned(source=9 if attack == "one-to-one" else None)
    if attack == "all-to-all":
        x[:150], y = world.TRIGGER(x[:150]), world.TRAIN[1].copy()
        y[:150] = (y[:150] + 1) % 10
    detector = GroundTruthLabelDetector(world.wrapped(world.network(False)), x, y, clean=clean)
    with pytest.raises(InputError, match=r"Inconclusive.*has not learned this set"):
        detector.detect_poison()


def test_rows_added_since_training_are_not_cleared():
    x, y, _ = world.poisoned()
    later = 300 + np.flatnonzero(y[300:] != 5)[:50]
    x[later, :, -2:, -2:], y[later] = 1, 5
    with pytest.raises(InputError, match="most often label 5"):
        GroundTruthLabelDetector(world.wrapped(), x, y).detect_poison()


def test_noisy_labels_that_the_model_was_trained_on_raise_no_doubt():
    x, y = world.TRAIN[0], world.TRAIN[1].copy()
    y[:100] = np.random.default_rng(0).integers(10, size=100)
    classifier = world.wrapped(world.trained(x, y, weight_decay=5e-3))
    assert GroundTruthLabelDetector(classifier, x, y).detect_poison()[0]["poisoned"] == 0


def test_evaluating_repeats_the_search_only_after_a_change():
    x, y, rows = world.poisoned()
    net, seen = world.network(), []
    net.register_forward_hook(lambda module, inputs, output: seen.append(len(output)))
    defence = GroundTruthLabelDetector(world.wrapped(net), x, y)
    truth = np.array(defence.detect_poison()[1])
    searching = sum(seen)

    def found():
        return json.loads(defence.evaluate_defence(truth))["class_0"]["TruePositive"]["numerator"]

    assert found() == len(rows) and sum(seen) < 1.02 * searching
    x[rows[:5]] = x[np.flatnonzero(truth & (y == 0))[:5]]
    assert found() == len(rows) - 5


def test_copies_of_one_row_that_the_model_gets_wrong_raise_no_doubt():
    x, y = (np.concatenate([array, array[[3] * 40]]) for array in world.TRAIN)
    y[-40:] = (y[3] + 1) % 10
    report, _ = GroundTruthLabelDetector(world.wrapped(world.network(False)), x, y).detect_poison()
    assert report["poisoned"] == 0
