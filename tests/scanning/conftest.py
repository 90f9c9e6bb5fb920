from functools import partial

import pytest

import mihakk
from mihakk.art import GroundTruthLabelDetector
from tests.backdoor import world


@pytest.fixture(autouse=True)
def no_l1_table(monkeypatch):
    """It takes most of a small scan's time, and only illustrates."""
    monkeypatch.setattr("mihakk.scanning.uploads._SOLVED_PIXELS", 0)


def calibrated(folder, backdoored):
    classifier = world.wrapped(world.network(backdoored))
    GroundTruthLabelDetector(classifier, clean=world.CLEAN).save_calibration(folder / "saved.npz")
    return partial(mihakk.scan, classifier, world.CLEAN, calibration=folder / "saved.npz")


@pytest.fixture(scope="session")
def scan_backdoored(tmp_path_factory):
    return calibrated(tmp_path_factory.mktemp("backdoored"), backdoored=True)


@pytest.fixture(scope="session")
def scan_honest(tmp_path_factory):
    return calibrated(tmp_path_factory.mktemp("honest"), backdoored=False)
