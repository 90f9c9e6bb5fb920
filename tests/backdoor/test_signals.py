import threading

import pytest
import torch

from mihakk.art.bridge import model_of, pixels_of
from mihakk.backdoor.calibration import INPUTS, Calibration
from mihakk.backdoor.mistakes import provoke
from mihakk.backdoor.signals import MEANINGS
from tests.backdoor import world


def started(count=None, network=None):
    classifier = world.wrapped(network)
    model = model_of(classifier, pixels_of(classifier, None))
    return Calibration.start(model, *(torch.from_numpy(array[:count]) for array in world.CLEAN))


@pytest.fixture(scope="module")
def calibration():
    return started()


@pytest.mark.parametrize(("count", "signal"), [(None, "twin"), (60, "carry")])
def test_every_signal_scores_each_image_alone(count, signal):
    calibration, x = started(count), torch.from_numpy(world.TRIGGERED[0][:6])
    calibration.reference(INPUTS, 0.05)
    together, alone = (
        calibration.measure(x, rows)[0] for rows in (torch.arange(6), torch.tensor([4]))
    )
    assert signal in calibration.names and set(calibration.names) <= MEANINGS.keys()
    assert together.shape == (6, len(calibration.names))
    torch.testing.assert_close(together[4:5], alone, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("name", ["features", "head", "clipping", "twin"])
def test_each_learned_signal_sees_a_trigger_by_itself(calibration, name):
    reference, x = calibration.reference(INPUTS, 0.05), torch.from_numpy(world.TRIGGERED[0])
    surprise = reference.surprise(calibration.measure(x, torch.arange(len(x)))[0])
    assert (surprise[:, calibration.names.index(name)] > 3).mean() > 0.7


def test_no_image_that_the_baseline_learned_from_is_a_reference():
    calibration = started()
    for rate in (0.05, 0.02, 0.007):
        references = len(calibration.reference(INPUTS, rate))
        learned = len(calibration.baseline.labels) if calibration.baseline else 0
        assert references >= 2 / rate - 1 and learned + references <= len(world.CLEAN[1])


def test_a_model_that_cannot_be_copied_is_judged_without_a_twin():
    network = world.network()
    network.lock = threading.Lock()
    calibration, x = started(network=network), torch.from_numpy(world.TRIGGERED[0])
    reference = calibration.reference(INPUTS, 0.05)
    scores = reference.score(calibration.measure(x, torch.arange(len(x)))[0])
    assert "twin" not in calibration.names
    assert (reference.p_value(scores) <= 0.05).mean() >= 0.9


def test_layers_whose_rows_are_not_images_are_left_out():
    class WithPrototypes(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net, self.text = world.network(), torch.nn.Linear(4, 1)

        def forward(self, x):
            return self.net(x) + 0 * self.text(torch.ones(10, 4)).T

    layers = started(network=WithPrototypes()).model.layers(torch.from_numpy(world.X[:10]))[1]
    assert [each.shape for each in layers] == [(10, 48)]


def test_bent_copies_are_mistakes_and_never_stumble_onto_the_trigger(calibration):
    x, y = map(torch.from_numpy, world.CLEAN)
    bent, origins = provoke(calibration.model, x, y, torch.arange(len(y)), 200)
    assert len(bent) == len(origins.unique()) == 200
    assert (calibration.model.predict(bent) != y[origins]).all()
    assert bent[:, :, :2, :2].max() <= 0.11
