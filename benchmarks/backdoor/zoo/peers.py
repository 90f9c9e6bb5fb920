"""Published defences, written from their descriptions, for PyTorch networks in evaluation mode."""

import copy

import numpy as np
import torch
from scipy.stats import gamma
from torch import nn
from torch.nn import functional as F

from benchmarks.backdoor.zoo.train import augmented
from mihakk.backdoor.model import margin


def run(network, x):
    """Images come and go by the CPU, wherever the network is."""
    return network(x.to(next(network.parameters()).device)).cpu()


@torch.no_grad()
def logits(network, x):
    return torch.cat([run(network, part) for part in x.split(128)])


def answers(network, x):
    return logits(network, x).argmax(1)


def _log_odds(network, x, labels):
    """Ranks as the confidence in `labels` does, without the ties of a saturated softmax."""
    own = logits(network, x)
    rest = own.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return own.gather(1, labels[:, None])[:, 0].double() - rest


def _batches(x, y, steps, size):
    for rows in torch.randint(len(y), (steps, size)):
        yield augmented(x[rows], flip=False), y[rows]


def ibd_psc(network, x, y):
    """Hou et al. 2024: a trigger keeps its confidence when normalisation layers are amplified."""

    def amplified(count):
        made = copy.deepcopy(network).requires_grad_(False)
        for layer in _normalisations(made)[-count:]:
            layer.weight *= 1.5
            layer.bias *= 1.5
        return made

    depth = len(_normalisations(network))
    wrong = (
        k
        for k in range(1, depth)
        if (answers(amplified(k), x[:200]) != y[:200]).float().mean() > 0.6
    )
    first = next(wrong, depth)
    copies = [amplified(k) for k in range(first, min(first + 5, depth + 1))]

    def score(images):
        labels = answers(network, images)
        doubts = [F.logsigmoid(-_log_odds(each, images, labels)) for each in copies]
        return -torch.stack(doubts).logsumexp(0)

    return score


def _normalisations(network):
    return [m for m in network.modules() if isinstance(m, nn.BatchNorm2d | nn.LayerNorm)]


def badexpert(network, x, y):
    """Xie et al. 2024: a copy that knows only the backdoor, against one that is fine-tuned."""
    expert, classes = copy.deepcopy(network), logits(network, x[:1]).shape[1]
    optimiser, accuracy = torch.optim.Adam(expert.parameters(), 2e-4), 1.0
    for images, labels in _batches(x, y, 300, 32):
        output = run(expert, images)
        accuracy = (accuracy + float((output.argmax(1) == labels).float().mean())) / 2
        if accuracy < 0.15:
            break
        optimiser.zero_grad()
        F.cross_entropy(output, (labels + 1) % classes).backward()
        optimiser.step()
    tuned = _fine_tuned(network, x, y, steps=120, size=32, radius=0)

    def score(images):
        labels = answers(network, images)
        of_expert, of_tuned = (F.logsigmoid(_log_odds(n, images, labels)) for n in (expert, tuned))
        return of_expert - of_tuned

    return score


def ft_sam(network, x, y):
    """Zhu et al. 2023: fine-tuning towards flat minima, with as many passes as ours gets."""
    return _fine_tuned(network, x, y, steps=200, size=64, radius=2)


def _fine_tuned(network, x, y, steps, size, radius):
    made = copy.deepcopy(network).train()
    weights = list(made.parameters())
    optimiser = torch.optim.SGD(weights, 0.01, 0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)

    def backward(images, labels):
        optimiser.zero_grad()
        F.cross_entropy(run(made, images), labels).backward()

    for batch in _batches(x, y, steps, size):
        backward(*batch)
        if radius:
            scaled = [each.data.abs() * each.grad for each in weights]
            length = torch.stack([each.norm() for each in scaled]).norm() + 1e-12
            moves = [
                radius * w.data.abs() * s / length for w, s in zip(weights, scaled, strict=True)
            ]
            torch._foreach_add_([each.data for each in weights], moves)
            backward(*batch)
            torch._foreach_sub_([each.data for each in weights], moves)
        optimiser.step()
        schedule.step()
    return made.eval()


def psbd(network, x):
    """Li et al. 2025: poison loses little confidence under dropout inside the network."""

    def dropped(rate, images):
        made = copy.deepcopy(network)
        for layer in _normalisations(made):
            layer.register_forward_hook(lambda _, inputs, output: F.dropout(output, rate))
        return logits(made, images)

    usual, rates = answers(network, x[:200]), np.arange(0.05, 0.9, 0.05)
    shifting = (r for r in rates if (dropped(r, x[:200]).argmax(1) != usual).float().mean() >= 0.8)
    rate = next(shifting, rates[-1])

    def score(images):
        confidence, labels = logits(network, images).softmax(1).max(1)
        left = torch.stack([dropped(rate, images).softmax(1) for _ in range(3)]).mean(0)
        return left.gather(1, labels[:, None])[:, 0] - confidence

    return score


def mm_bd(network, shape, classes, starts=4, steps=80):
    """Wang et al. 2024: the label whose largest margin is an outlier at 5%, if there is one."""
    margins = []
    for labels in torch.arange(classes).split(16):
        wanted = labels.repeat_interleave(starts)
        x = torch.rand(len(wanted), *shape, requires_grad=True)
        optimiser = torch.optim.Adam([x], 0.05, maximize=True)
        for _ in range(steps):
            (x.grad,) = torch.autograd.grad(margin(run(network, x), wanted).sum(), x)
            optimiser.step()
            x.data.clamp_(0, 1)
        margins += margin(logits(network, x), wanted).view(-1, starts).amax(1).tolist()
    best = int(np.argmax(margins))
    null = gamma(*gamma.fit(np.delete(margins, best)))
    return [best] if 1 - null.cdf(margins[best]) ** classes < 0.05 else []
