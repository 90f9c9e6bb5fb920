"""What is measured of every proposed trigger, whatever its kind, on images that it did not see."""

import torch
from torch import Tensor

from mihakk.backdoor.model import lift
from mihakk.backdoor.scanning.clean import Clean, Solution
from mihakk.backdoor.spread import Spread
from mihakk.backdoor.twin import most_learned, usual_margin

# Of two triggers that are equally cheap, the one that had less to gain is the more suspect.
CLUES = ("thrift", "strangeness", "exclusiveness", "gain", "lean")
_FEWEST_LABELS = 5  # for a spread among them


class Examiner:
    def __init__(self, clean: Clean) -> None:
        self._clean, self._model = clean, clean.model
        logits, layers = self._model.layers(clean.images[clean.rows[-most_learned(self._model) :]])
        self._usual = usual_margin(logits)
        self._spread = Spread(layers[-1], logits.argmax(1), self._model.classes)
        self._leans = (standing(leans(layers[-1], logits)) / 2).asinh()

    def examine(self, target: int, solution: Solution) -> Tensor:
        """Its `CLUES`, and then the share of images on which it works."""
        x = self._clean.held_out(target, solution.source)
        logits, layers = self._model.layers(solution.stamp(x))
        wanted, lifts = torch.full((len(x),), target), logits - self._model.quick.logits(x)
        return torch.stack(
            [
                -torch.tensor(solution.cost).log(),
                self._spread.distance(layers[-1], wanted).log().mean(),
                # Poison teaches a trigger to lift one label alone. A feature lifts look-alikes too.
                standing(lifts.mean(0))[target].clamp(min=1).log(),
                (lift(lifts, wanted).mean() / self._usual).asinh(),
                self._leans[target],
                (logits.argmax(1) == target).float().mean(),
            ]
        )


def leans(features: Tensor, logits: Tensor) -> Tensor:
    """What each label gains when every feature rises by its standard deviation.

    Poison makes a label of any picture, so the last layer learns little that counts against it.
    """
    standard = ((features - features.mean(0)) / (features.std(0) + 1e-9)).double()
    ridge = 1e-3 * len(standard) * torch.eye(len(standard))
    return (standard.sum(1) @ (standard @ standard.T + ridge).inverse() @ logits.double()).float()


def standing(values: Tensor) -> Tensor:
    """How many of the other labels' standard deviations each is above their mean."""
    count, apart = len(values), values - values.mean()
    if count < _FEWEST_LABELS:
        return torch.zeros(count)
    own = apart * count / (count - 1)
    variance = (apart.square().sum() - own * apart) / (count - 2)
    return own / variance.clamp(min=1e-12).sqrt()
