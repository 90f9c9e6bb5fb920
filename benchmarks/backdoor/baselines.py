"""Published input-level detectors, as scores: higher is more suspicious."""

import numpy as np
import torch

from mihakk.backdoor.model import margin


@torch.no_grad()
def logit_margin(model, x, clean):
    logits = model(x)
    return margin(logits, logits.argmax(1))


@torch.no_grad()
def strip(model, x, clean):
    """Gao et al. 2019: a trigger keeps the entropy low when other images are laid over it."""
    logs = torch.stack([model((x + other).clamp(0, 1)).log_softmax(1) for other in clean[:32]])
    return (logs.exp() * logs).sum(2).mean(0)


@torch.no_grad()
def scale_up(model, x, clean):
    """Guo et al. 2023: a trigger keeps its label when the pixels are multiplied."""
    label = model(x).argmax(1)
    margins = torch.stack([margin(model((k * x).clamp(0, 1)), label) for k in (3, 5, 7, 9, 11)])
    # The published score has six values, so break its ties or no threshold would give 5%.
    return (margins > 0).float().mean(0) + 0.01 * (margins.mean(0) / 20).tanh()


SCORES = {"margin": logit_margin, "STRIP": strip, "SCALE-UP": scale_up}


def detected(score, model, triggered, honest, clean):
    """Generous to the baseline: its threshold is set on the very mistakes that it is judged on."""
    triggered, honest, clean = map(torch.from_numpy, (triggered, honest, clean))
    threshold = np.quantile(score(model, honest, clean).numpy(), 0.95)
    return score(model, triggered, clean).numpy() > threshold
