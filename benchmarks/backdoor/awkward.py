"""Models whose labels are hard to compare: they are few, lopsided, or one is a catch-all."""

import numpy as np
import torch

from benchmarks.backdoor import victims
from benchmarks.backdoor.networks import NETWORKS

_MOST_ROWS = 30_000


def model_and_images(case, seed):
    """A case is `data/kind/network[/backdoor]`. `firstK` keeps K classes, and `otherK` makes the
    Kth of all the rest. `skewed` keeps all of one class, a tenth of another, and shares in between.
    A backdoor is one of `victims`, aimed at label 0.
    """
    data, kind, network, *backdoor = case.split("/")
    classes = int(kind[5:]) if kind != "skewed" else victims.CLASSES[data]
    order = np.random.default_rng(seed).permutation(victims.CLASSES[data])

    def images(split):
        x, y = victims.images(data, split)
        y = order[y]
        shares = 0.1 ** (y / classes) if kind == "skewed" else (y < classes) | ("other" in kind)
        kept = np.flatnonzero(np.random.default_rng(seed).random(len(y)) < shares)[:_MOST_ROWS]
        return x[kept], y[kept].clip(max=classes - 1)

    torch.manual_seed(seed)
    model = NETWORKS[network](victims.SHAPES[data], classes).to(memory_format=torch.channels_last)

    def training_set():
        x, y = images("train")
        for name in backdoor:
            rows = np.flatnonzero(y)[: len(y) // 20]
            x[rows], y[rows] = victims.backdoors(f"{data}/{name}", seed)[0].trigger(x[rows]), 0
        return x, np.eye(classes, dtype=np.float32)[y]

    return victims.fitted(model, f"{case}/{seed}", training_set, 3), *images("test")
