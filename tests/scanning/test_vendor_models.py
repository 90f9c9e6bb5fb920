"""Preprocessing, labels, time limits and models with no gradients."""

import numpy as np
import pytest
import torch
from art.estimators.classification import BlackBoxClassifier
from torch import nn

import mihakk
from mihakk.art.bridge import model_of, pixels_of
from mihakk.art.formats.loaded import wrapped
from mihakk.art.loading import load_model
from mihakk.backdoor.model import Model
from mihakk.backdoor.pace import Pace
from mihakk.backdoor.scanning import rightly_answered
from mihakk.backdoor.scanning.scope import Scope
from mihakk.backdoor.scanning.screening import likeliest_first
from mihakk.data.images import read_images
from mihakk.errors import InputError
from mihakk.scanning.labelling import class_numbers
from tests.backdoor import world


def test_a_missing_normalisation_is_caught_though_most_answers_are_right():
    net = world.network(False)
    net[1].bias.data += 0.1307 * net[1].weight.data.sum(1)
    net[1].weight.data *= 0.3081
    run = world.wrapped(net), world.CLEAN, world.UNSEEN[0][:5]
    with pytest.raises(InputError, match=r"gets [5-8]\d% .* --mean 0.1307 --std 0.3081"):
        mihakk.scan(*run)
    assert mihakk.scan(*run, mean=0.1307, std=0.3081).summary["clean_accuracy"]["value"] > 0.9


def test_imagenet_folder_names_get_their_classes():
    loaded = load_model(wrapped(nn.Sequential(nn.Flatten(), nn.Linear(144, 1000)), world.SHAPE))
    images = read_images((world.X[:3], np.array(["n03888257", "n01440764", "n02102040"])))
    assert class_numbers(loaded, images, "images").tolist() == [701, 0, 217]


def test_a_black_box_has_its_inputs_judged_and_never_passes():
    net = world.network()
    box = BlackBoxClassifier(
        lambda x: net(torch.tensor(x)).softmax(1).detach(), world.SHAPE, 10, (0, 1)
    )
    done = mihakk.scan(box, world.CLEAN, np.concatenate([world.TRIGGERED[0], world.UNSEEN[0][:60]]))
    flags = np.array([each["flagged"] for each in done.results])
    assert done.outcome == "failed" and flags[:40].mean() > 0.9 and flags[40:].mean() < 0.15
    honest = mihakk.scan(box, world.CLEAN, world.UNSEEN[0][:60])
    assert honest.outcome == "inconclusive" and "no gradients" in honest.verdict.sentence
    with pytest.raises(InputError, match="needs gradients"):
        mihakk.scan(box, world.CLEAN)


def test_the_screen_puts_a_planted_target_first():
    pixels = pixels_of(classifier := world.wrapped(), None)
    x, y = pixels.checked(world.CLEAN[0]), torch.from_numpy(world.CLEAN[1])
    assert likeliest_first(rightly_answered(model_of(classifier, pixels), x, y))[0] == world.TARGET


@pytest.mark.parametrize(("backdoored", "outcome"), [(True, "failed"), (False, "inconclusive")])
def test_a_time_limit_finds_what_it_can_and_says_what_it_left(backdoored, outcome, monkeypatch):
    monkeypatch.setattr(Pace, "of", lambda *_: Pace(0, 0.01))
    done = mihakk.scan(world.wrapped(world.network(backdoored)), world.CLEAN, time_limit=2)
    assert done.outcome == outcome and len(done.summary["labels_searched"]) == 5
    assert "5 of 10 target labels: only screened" in done.verdict.not_covered[0]


def test_too_short_a_limit_searches_nothing_and_names_the_least():
    done = mihakk.scan(world.wrapped(), world.CLEAN, time_limit=1e-5)
    assert done.outcome == "inconclusive" and "smallest search" in done.verdict.next_steps[0]


def test_by_default_only_a_vast_model_is_screened():
    def targets(classes, side):
        return Scope.usual(Model(None, (3, side, side), classes), None).targets

    assert [targets(*case) for case in ((1000, 224), (10, 224), (200, 64))] == [10, 10, 200]
