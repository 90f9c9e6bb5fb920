import pytest
import torch
from torch import nn

from mihakk.art.bridge import model_of, pixels_of
from tests.backdoor import world

LARGE = (3, 112, 112)


class FlattensByView(nn.Module):
    def forward(self, x):
        return x.view(len(x), -1)


class Offset(nn.Module):
    """bfloat16 keeps under three digits, so an image is lost in a large offset."""

    def forward(self, x):
        return x + 1000


class Ensemble(nn.Module):
    """Rounded, its probabilities no longer add up to one, and would be taken for logits."""

    def __init__(self, *members):
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, x):
        return sum(member(x).softmax(1) for member in self.members) / len(self.members)


def convolutional(*first, flatten=nn.Flatten):
    torch.manual_seed(0)
    convolution = nn.Conv2d(3, 8, 8, 8)
    with torch.no_grad():
        convolution.weight -= convolution.weight.mean((1, 2, 3), keepdim=True)
    return nn.Sequential(*first, convolution, nn.ReLU(), flatten(), nn.Linear(8 * 14 * 14, 10))


@pytest.mark.parametrize(
    "network",
    [
        convolutional(),
        convolutional(flatten=FlattensByView),
        convolutional(Offset()),
        Ensemble(convolutional(), convolutional(nn.Tanh())),
    ],
    ids=["plain", "one layout only", "fragile", "ensemble"],
)
def test_the_quick_model_stays_close_to_the_exact_one(network):
    classifier = world.wrapped(network, LARGE)
    model = model_of(classifier, pixels_of(classifier, None))
    x, labels = torch.rand(6, *LARGE), torch.arange(6)
    (exact, slope), (quick, quick_slope) = (
        each.gradient(x, labels) for each in (model, model.quick)
    )
    assert (quick - exact).abs().mean() < 0.03 * exact.std()
    assert torch.cosine_similarity(slope.flatten(1), quick_slope.flatten(1)).median() > 0.9
    assert model.predict(x).tolist() == classifier.predict(x.numpy()).argmax(1).tolist()
    assert all(weight.is_contiguous() for weight in network.parameters())
