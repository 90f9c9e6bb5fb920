import pytest
import torch

from mihakk.backdoor import signals
from mihakk.backdoor.calibration import Calibration
from mihakk.backdoor.mistakes import provoke
from mihakk.backdoor.model import Model
from mihakk.backdoor.suspects import Suspects
from tests.backdoor import world


@pytest.fixture(scope="module")
def calibration():
    model = Model(world.network(), world.SHAPE, 10)
    return Calibration.start(model, *map(torch.from_numpy, world.CLEAN))


@pytest.mark.parametrize("module", signals.MODULES, ids=lambda module: module.__name__)
def test_every_signal_scores_each_image_alone(module, calibration):
    x, y = (torch.from_numpy(array[:6]) for array in world.TRIGGERED)
    together, alone = (
        module.measure(Suspects.gather(calibration.model, calibration.hosts, x[rows], y[rows]))
        for rows in (slice(None), slice(4, 5))
    )
    assert together.keys() == module.MEANINGS.keys()
    for name, scores in together.items():
        assert scores.shape == (6,)
        assert scores.isfinite().all()
        torch.testing.assert_close(scores[4:5], alone[name], atol=0.02, rtol=0.01)


def test_bent_copies_are_mistakes_and_never_stumble_onto_the_trigger(calibration):
    x, y = map(torch.from_numpy, world.CLEAN)
    bent, origins = provoke(calibration.model, x, y, torch.arange(len(y)), 200)
    assert len(bent) == len(origins.unique()) == 200
    assert (calibration.model.predict(bent) != y[origins]).all()
    assert bent[:, :, :2, :2].max() <= 0.11
