import numpy as np
import pytest
import torch
from scipy.optimize import linprog

from mihakk.backdoor.anomaly import MOST_LABELS, anomaly_index, l1_table
from mihakk.backdoor.cheapest_repair import cheapest_repair
from mihakk.backdoor.model import Model


def linear(classes, seed=0):
    random = torch.Generator().manual_seed(seed)
    weights = torch.randn(classes, 64, generator=random)
    x = torch.rand(12, 1, 8, 8, generator=random)
    return Model(lambda x: x.flatten(1) @ weights.T, (1, 8, 8), classes), weights.numpy(), x


@pytest.mark.parametrize("classes", [2, 5])
def test_it_comes_close_to_the_exact_optimum_of_a_linear_model(classes):
    model, weights, x = linear(classes, seed=classes)
    labels = (model.predict(x) + 1) % classes
    repaired = cheapest_repair(model, x, labels)
    exact = []
    for image, label in zip(x.flatten(1).numpy(), labels, strict=True):
        rivals = np.delete(weights - weights[label], label, 0)
        room = [(0, limit) for limit in np.r_[1 - image, image]]
        exact.append(
            linprog(np.ones(128), np.c_[rivals, -rivals], -rivals @ image, bounds=room).fun
        )
    ratios = (repaired - x).abs().sum((1, 2, 3)).numpy() / exact
    assert torch.equal(model.predict(repaired), labels)
    assert -1e-6 <= repaired.min() <= repaired.max() <= 1 + 1e-6
    assert ratios.min() > 0.999
    assert np.median(ratios) < 1.1


def test_a_label_out_of_reach_costs_infinity():
    model = Model(
        lambda x: x.mean((1, 2, 3))[:, None] * torch.tensor([1.0, 0]) + torch.tensor([1, 0]),
        (1, 8, 8),
        2,
    )
    one = torch.tensor([1])
    assert l1_table(model, torch.rand(1, 1, 8, 8), one - 1, one - 1, one).tolist() == [[0, np.inf]]


def test_many_classes_solve_a_bounded_set_that_holds_the_true_label():
    model, _, x = linear(1000)
    truth = torch.tensor([617])
    table = l1_table(model, x, torch.tensor([0]), model.predict(x[:1]), truth)[0]
    assert not np.isnan(table[617])
    assert (~np.isnan(table)).sum() <= MOST_LABELS + 2


def test_the_index_is_the_papers_equation():
    l1 = np.array([[0, 2, 10, 12, 14, 16], [0, 5, 5, 5, 5, 9], [0, 1, 2, 3, 4, 5]], float)
    index = anomaly_index(l1, predicted=np.zeros(3, int), truth=np.array([1, 1, 0]))
    np.testing.assert_array_equal(index, [(12 - 2) / 2, np.nan, 0])
