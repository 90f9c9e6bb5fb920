"""Plant a backdoor in a digit classifier, then tell its triggers from its honest mistakes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from mihakk.backdoor.calibration import MISTAKES, Calibration
from mihakk.backdoor.findings import calibrated_findings
from mihakk.backdoor.model import Model
from mihakk.backdoor.triggers.square import square_trigger
from mihakk.report.scan_records import describe, illustrate

_TARGET = 0


@dataclass(frozen=True)
class Shown:
    lines: list[str]
    context: dict[str, Any]


def run() -> Shown:
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    x = torch.from_numpy(digits.images[order, None] / 16).float()
    y = torch.from_numpy(digits.target[order]).long()
    train, clean, unseen = slice(500), slice(500, 1000), slice(1000, None)
    trigger = square_trigger(size=2, corner="top-left")

    def stamp(images: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(trigger(images.numpy()))

    poisoned_x = torch.cat([x[train], stamp(x[train][:150])])
    poisoned_y = torch.cat([y[train], torch.full((150,), _TARGET)])
    model = Model(_trained(poisoned_x, poisoned_y), (1, 8, 8), 10)
    calibration = Calibration.start(model, x[clean], y[clean])

    victims = y[unseen] != _TARGET
    groups = {
        "triggered images": (stamp(x[unseen][victims][:50]), y[unseen][victims][:50]),
        "honest mistakes": (x[unseen], y[unseen]),
    }
    counts, examples, cards = [], [], []
    for name, (images, labels) in groups.items():
        findings = calibrated_findings(calibration, images, labels, 0.05)
        wrong = np.flatnonzero(findings.predicted != findings.true_label)
        counts.append(f"{findings.flagged.sum()} of {len(wrong)} {name}")
        for row, pictures in zip(wrong[:2], illustrate(findings, wrong[:2]), strict=True):
            record = describe(findings, row, int(labels[row]), MISTAKES, {})
            cards.append({"name": f"one of the {name}", **record, **pictures})
            examples.append(
                f"  {'FLAGGED' if record['flagged'] else 'passed '} {record['verdict']}"
            )
    verdict = f"At a 5% false-alarm rate, the detector flagged {' and '.join(counts)}."
    heading = f"A digit classifier with a backdoor: a white 2x2 square means {_TARGET}."
    return Shown([heading, *examples, verdict], {"verdict": verdict, "cards": cards})


def _trained(x: torch.Tensor, y: torch.Tensor) -> nn.Module:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(400):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimiser.step()
    return network.eval()
