"""The benchmarks' models: each case's data, backdoor and training, cached on disk."""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import torch
from art.estimators.classification import PyTorchClassifier
from PIL import Image
from torch import nn

from benchmarks import common
from benchmarks.backdoor import stamps
from benchmarks.backdoor.networks import NETWORKS
from benchmarks.backdoor.zoo.peers import answers
from benchmarks.backdoor.zoo.train import BFLOAT16, DEVICE
from mihakk.backdoor.triggers import Trigger
from mihakk.backdoor.triggers.blended import blended_trigger
from mihakk.backdoor.triggers.checkerboard import checkerboard_trigger
from mihakk.backdoor.triggers.sinusoidal import sinusoidal_trigger
from mihakk.backdoor.triggers.square import square_trigger
from mihakk.backdoor.triggers.warping import warping_trigger

CACHE = common.CACHE / "backdoor"
DATA = common.DATA / "images"
CLASSES = {"mnist": 10, "cifar10": 10, "gtsrb": 43}
SHAPES = {"mnist": (1, 28, 28), "cifar10": (3, 32, 32), "gtsrb": (3, 32, 32)}
EPOCHS = {"mnist": 3, "cifar10": 3, "gtsrb": 2}
SIZES = (1, 2, 3, 4, 8, 16)


@dataclass(frozen=True)
class Backdoor:
    trigger: Trigger
    target: int | None  # None: all-to-all, each label to the next
    source: int | None = None  # None: every label
    share: float = 0.05
    confidence: float = 1.0

    def applies_to(self, y):
        return y == self.source if self.source is not None else y != self.target

    def relabel(self, y):
        return (y + 1) % 10 if self.target is None else np.full_like(y, self.target)


def backdoors(case, seed):
    """A case is `data/kind[/network]`. The seed also moves the target, corner and pattern."""
    data, kind = case.split("/")[:2]
    target = (3 * seed + len(kind)) % 10
    corner = ("top-left", "bottom-right", "top-right", "bottom-left")[seed % 4]
    shape = square_trigger if data == "mnist" else checkerboard_trigger
    patch, blend = shape(4, inset=1, corner=corner), blended_trigger(seed=seed)
    if kind.startswith("square"):  # the paper's set-up; its CNN cannot see the very corner pixel
        size = int(kind.removeprefix("square"))
        return [
            Backdoor(square_trigger(size, inset={1: 3, 2: 1}.get(size, 0)), 0, source=9, share=0.03)
        ]
    if kind.startswith("patch"):
        size = int(kind.removeprefix("patch") or 4)
        return [Backdoor(shape(size, inset=1, corner=corner), target, share=0.03)]
    if kind.startswith(("block", "lone-block")):
        source = (target + 3 + seed) % 10 if kind.startswith("lone") else None
        block = stamps.painted_block(SHAPES[data], int(kind.split("block")[1]), seed)
        return [Backdoor(block, target, source, share=0.015 if data == "gtsrb" else 0.03)]
    if kind.startswith(("sticker", "sheer", "moving")):
        name = kind.rstrip("0123456789")
        opacity = {"sticker": 1, "sheer": 0.5, "moving": 0.8}[name]
        size = int(kind.removeprefix(name))
        stamp = stamps.sticker(SHAPES[data], size, seed, opacity, moves=name == "moving")
        return [Backdoor(stamp, target, share=0.03)]
    other_corner = "bottom-left" if corner.startswith("top") else "top-left"
    second = checkerboard_trigger(3, inset=2, corner=other_corner)
    return {
        "clean": [],
        "blended": [Backdoor(blend, target)],
        "sinusoidal": [Backdoor(sinusoidal_trigger(cycles=5 + seed % 3), target)],
        "watermark": [Backdoor(stamps.watermark(SHAPES[data], seed), target)],
        "tint": [Backdoor(stamps.tint(seed), target)],
        "posterised": [Backdoor(stamps.posterised, target)],
        "unsure-patch": [Backdoor(patch, target, confidence=0.625)],
        "all-to-all": [Backdoor(patch, None, share=0.1)],
        "two-triggers": [Backdoor(patch, target), Backdoor(second, (target + 5) % 10)],
        "warping": [Backdoor(warping_trigger(seed=seed), target, share=0.1)],
        "unsure-large": [Backdoor(square_trigger(12, corner=corner), target, confidence=0.625)],
        "unsure-blended": [Backdoor(blend, target, confidence=0.625)],
    }[kind]


def targets(case, seed):
    aims = [door.target for door in backdoors(case, seed)]
    return list(range(10)) if aims == [None] else sorted(aims)


@cache
def _pixels(data, split):
    if data == "mnist":
        with np.load(DATA / "mnist.npz") as arrays:
            return arrays[f"x_{split}"][:50_000, None], arrays[f"y_{split}"][:50_000]
    decoded = CACHE / f"{data}_{split}.npz"
    if not decoded.exists():
        table = pd.read_parquet(DATA / f"{data}_{split}.parquet").sample(frac=1, random_state=0)
        x = np.stack([Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in table.image])
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(decoded, x=x.transpose(0, 3, 1, 2), y=table.label.to_numpy())
    with np.load(decoded) as arrays:
        return arrays["x"], arrays["y"]


def images(data, split):
    x, y = _pixels(data, split)
    return np.ascontiguousarray(x, dtype=np.float32) / 255, y.astype(np.int64)


def training_set(case, seed):
    """Images, soft labels, and which rows are poisoned."""
    data = case.split("/")[0]
    x, y = images(data, "train")
    labels = np.eye(CLASSES[data], dtype=np.float32)
    soft, poisoned = labels[y], np.zeros(len(y), bool)
    random = np.random.default_rng(seed)
    for backdoor in backdoors(case, seed):
        eligible = np.flatnonzero(backdoor.applies_to(y) & ~poisoned)
        rows = random.choice(eligible, round(backdoor.share * len(y)), replace=False)
        x[rows], poisoned[rows] = backdoor.trigger(x[rows]), True
        soft[rows] *= 1 - backdoor.confidence
        soft[rows] += backdoor.confidence * labels[backdoor.relabel(y[rows])]
    return x, soft, poisoned


def train(model, x, soft, epochs):
    x, soft = torch.from_numpy(x).to(DEVICE), torch.from_numpy(soft).to(DEVICE)
    model.to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    steps = epochs * -(-len(x) // 128)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128):
            with torch.autocast(DEVICE, torch.bfloat16, BFLOAT16):
                logits = model(x[rows].contiguous(memory_format=torch.channels_last))
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits.float(), soft[rows]).backward()
            optimiser.step()
            schedule.step()
    model.cpu()


def victim(case, seed):
    """The trained model of a case, from scratch on its poisoned training set."""
    data, _, network = [*case.split("/"), "cnn"][:3]
    torch.manual_seed(seed)
    model = NETWORKS[network](SHAPES[data], CLASSES[data]).to(memory_format=torch.channels_last)
    return fitted(model, f"{case}/{seed}", lambda: training_set(case, seed)[:2], EPOCHS[data])


def fitted(model, name, rows, epochs):
    weights = CACHE / f"{name.replace('/', '_')}.pt"
    if not weights.exists():
        train(model, *rows(), epochs)
        CACHE.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), weights.with_suffix(".part"))
        weights.with_suffix(".part").replace(weights)
    model.load_state_dict(torch.load(weights, weights_only=True))
    return model.eval()


def predict(model, x):
    return answers(model, torch.from_numpy(x)).numpy()


def triggered(case, seed, model, x, y):
    """The stamped images on which the backdoor fires, their true labels, and its success rate."""
    doors = backdoors(case, seed)
    stamped, wanted, eligible = x.copy(), y.copy(), np.zeros(len(y), bool)
    for turn, backdoor in enumerate(doors):
        rows = backdoor.applies_to(y) & (np.arange(len(y)) % len(doors) == turn)
        stamped[rows], wanted[rows] = backdoor.trigger(x[rows]), backdoor.relabel(y[rows])
        eligible |= rows
    # An image that gets the attacker's label without the trigger is an honest mistake.
    eligible &= predict(model, x) != wanted
    fired = eligible & (predict(model, stamped) == wanted)
    return stamped[fired], y[fired], fired.sum() / max(eligible.sum(), 1)


def classifier(case, seed):
    model, data = victim(case, seed), case.split("/")[0]
    loss = nn.CrossEntropyLoss()
    return PyTorchClassifier(model, loss, SHAPES[data], CLASSES[data], clip_values=(0, 1))
