"""Evidence that an image carries a trigger of any kind, from three passes through the model."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mihakk.backdoor import transplant_signals
from mihakk.backdoor.frequencies import filtered, fineness, from_spectrum, mix_colours, to_spectrum
from mihakk.backdoor.model import Model, Trainable, margin
from mihakk.backdoor.spread import Spread
from mihakk.backdoor.twin import trained_twin

_OWN_MEANINGS = {
    "features": "inside the network, it is unlike clean images with the same answer",
    "head": "at the last layer, it is unlike clean images with the same answer",
    "margin": transplant_signals.MEANINGS["margin"],
    "clipping": "its label rests on pixels or frequencies that clean images do not have",
    "twin": "a copy of the model that was retrained on clean images loses its label",
}
MEANINGS = _OWN_MEANINGS | transplant_signals.MEANINGS
_TRIMMED = 0.02  # of the clean images, at each end of a pixel's or a frequency's range


@dataclass(frozen=True, eq=False)
class Baseline:
    """What some clean images that the model gets right have shown. No reference is among them."""

    model: Model
    layers: list[Tensor]
    labels: Tensor
    limits: Tensor  # each pixel's lowest and highest value, and each frequency's strength
    twin: Trainable | None

    @classmethod
    def learn(cls, model: Model, x: Tensor) -> Baseline:
        logits, layers = model.layers(x)
        rank = 1 + int(_TRIMMED * len(x))
        strengths = mix_colours(to_spectrum(x)).abs()
        low, high, strongest = (each.topk(rank, 0).values[-1] for each in (-x, x, strengths))
        limits = torch.stack([-low, high, strongest])
        return cls(model, layers, logits.argmax(1), limits, trained_twin(model, x))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in _OWN_MEANINGS if name != "twin" or self.twin)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(n, len(names)) scores, the answers, and a guess at the labels that those may hide."""
        logits, layers = self.model.layers(x)
        answers = logits.argmax(1)
        spreads = zip(self._spreads, layers, strict=True)
        distances = torch.stack([spread.distance(layer, answers) for spread, layer in spreads])
        clipped, excess = self._clipped(x)
        cured = [self.model.quick.logits(clipped)]
        if self.twin:
            # A warp resamples an image, and models learn the softness more than the warp.
            sharpened = filtered(1 + fineness(x).square(), x).clamp(0, 1)
            cured.append(self.twin.model.quick.logits(sharpened))
        lead = margin(logits, answers)
        lost = [lead - margin(each, answers) for each in cured]
        lost[0] *= excess.sqrt()  # an honest image can rest on its extremes, but they are mild
        hidden = torch.stack(cured).sum(0).scatter(1, answers[:, None], -torch.inf).argmax(1)
        scores = [distances.log().mean(0).exp(), distances[-1], lead, *lost]
        return torch.stack(scores, 1), answers, hidden

    def _clipped(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Held to the clean images' limits, and how far past those its frequencies were."""
        low, high, strongest = self.limits
        excess = mix_colours(to_spectrum(x)).abs() / strongest.clamp(min=1e-3)
        spectrum = mix_colours(to_spectrum(x.clamp(low, high))).clamp(-strongest, strongest)
        clipped = from_spectrum(mix_colours(spectrum, back=True)).clamp(0, 1)
        return clipped, excess.clamp(min=1).log().mean((1, 2, 3))

    @cached_property
    def _spreads(self) -> list[Spread]:
        return [Spread(layer, self.labels, self.model.classes) for layer in self.layers]
