"""Digits made to look like photographs, coloured and grainy, and a small CNN to train on them."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter, zoom
from torch import nn

from tests.backdoor import world

SHAPE, CLASSES = (3, 24, 24), 5


def smooth_noise(count, seed, blur=3):
    noise = np.random.default_rng(seed).normal(size=(count, *SHAPE))
    noise = gaussian_filter(noise, (0, 0, blur, blur))
    return (noise / noise.std()).astype(np.float32)


def photographs():
    rows = world.Y < CLASSES
    digits = zoom(world.X[rows], (1, 1, 2, 2), order=1)
    backdrops = 0.03 * smooth_noise(len(digits), 0) + 0.02 * smooth_noise(len(digits), 1, 0)[:, :1]
    return (0.25 + 0.5 * digits + backdrops).clip(0, 1), world.Y[rows].copy()


def classifier_of(x, y, classes=CLASSES):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 4, 2), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 32, 5), nn.ReLU()
    net = nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, classes))
    optimiser = torch.optim.Adam(net.parameters(), 0.004)
    # Ending slowly lets the batch statistics catch up with the weights.
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
    for rows in torch.randint(len(y), (300, 32)).numpy():
        optimiser.zero_grad()
        logits = net(torch.from_numpy(x[rows]))
        nn.functional.cross_entropy(logits, torch.from_numpy(y[rows])).backward()
        optimiser.step()
        schedule.step()
    return world.wrapped(net.eval(), SHAPE, classes)
