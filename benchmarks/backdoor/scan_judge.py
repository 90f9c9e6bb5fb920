"""Derive every number of the scan's judge from the development models, and ablate its parts."""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import common
from benchmarks.backdoor import scan_models
from mihakk.art.bridge import model_of, pixels_of
from mihakk.backdoor import scanning
from mihakk.backdoor.scanning.evidence import CLUES
from mihakk.backdoor.scanning.judge import LOWEST, Contest, Judge

SEARCHES = (*scanning.KINDS, scanning.BY_SOURCE)
DOUBTED, INNOCENT_NAMED = 0.1, 0.05  # of clean models, and of backdoored ones
FEWEST_CLASSES, FOLDS = 4, 5
_PRIOR = 7  # the log-odds against any one trigger, towards which the offsets are held


@dataclass(frozen=True)
class Scanned:
    targets: list[int]
    contests: list[Contest]

    @property
    def classes(self):
        return len(self.contests[0].targets)

    def top(self, judge):
        return max(judge.scores(contest).max() for contest in self.contests)

    def named(self, judge, grade):
        targets = np.concatenate([contest.targets for contest in self.contests])
        return set(targets[np.concatenate(judge.verdicts(self.contests)) >= grade])


def scanned(name):
    """Kept in the cache, which must be emptied when a search or a clue changes."""
    path = common.CACHE / "scan_clues" / f"{name.replace('/', '_')}.json"
    if not path.exists():
        network, x, y, targets = scan_models.development_model(name)
        classes = network(torch.from_numpy(x[:1])).shape[1]
        loss = torch.nn.CrossEntropyLoss()
        wrapped = PyTorchClassifier(network, loss, x.shape[1:], classes, clip_values=(0, 1))
        images = pixels_of(wrapped, x).checked(x)
        clean = scanning.rightly_answered(model_of(wrapped, images.pixels), images, torch.tensor(y))
        sources = clean.sources(classes * (name in scan_models.BY_SOURCE and 2 < classes <= 10))
        held = scanning.contests(clean, list(range(classes)), sources)
        rows = [(each.search, each.targets, each.measured.tolist()) for each, _ in held]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([targets, rows]))
    targets, rows = json.loads(path.read_text())
    return Scanned(targets, [Contest(*row[:2], np.array(row[2])) for row in rows])


def weighed(models, clues):
    """Logistic regression on whether a label is a target, by a soft maximum of its triggers."""
    rows, groups, truth, shares = [], [], [], []
    for model in models:
        for contest in model.contests:
            fixed = [*(name == contest.search for name in SEARCHES), -contest.handicap - _PRIOR]
            rows += [
                [*row * np.isin(CLUES, clues), *fixed] for row in contest.excess[contest.works]
            ]
            groups += list(len(truth) + np.array(contest.targets)[contest.works])
        # Each model counts about once. A label beside a target is not quite a clean one.
        innocent = min(1, 10 / model.classes) / (4 if model.targets else 1)
        truth += [label in model.targets for label in range(model.classes)]
        shares += [1 / len(model.targets) if aimed else innocent for aimed in truth[len(shares) :]]
    x, base = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    ridge = np.r_[0.5 * x[:, : len(CLUES)].var(0), [0.1] * len(SEARCHES)]

    def loss(weights):
        scores, pooled = x @ weights + base, np.full(len(truth), LOWEST)
        np.logaddexp.at(pooled, groups, scores)
        slopes = np.exp(scores - pooled[groups]) * (shares * (expit(pooled) - truth))[groups]
        misfit = np.logaddexp(0, np.where(truth, -pooled, pooled)) @ shares
        return misfit + ridge @ weights**2, slopes @ x + 2 * ridge * weights

    found = minimize(loss, np.zeros(x.shape[1]), jac=True).x.round(2).tolist()
    parts = (CLUES, found[: len(CLUES)]), (SEARCHES, found[len(CLUES) :])
    return Judge(*(dict(zip(*part, strict=True)) for part in parts), 0, 0, 0)


def derived(models, clues=CLUES):
    """Scores are shifted so that doubt starts at 0."""
    usual = [model for model in models if model.classes >= FEWEST_CLASSES]
    judge = weighed(usual, clues)
    null = np.array([model.top(judge) for model in usual if not model.targets])
    zero = np.quantile(null, 1 - DOUBTED, method="higher")
    offsets = {name: round(value - zero, 2) for name, value in judge.offsets.items()}
    judge = replace(judge, offsets=offsets, accuse=round(null.max() - zero + 0.01, 2))
    small = [m for m in models if m.classes < FEWEST_CLASSES and not m.targets]
    # Twice the worst, since there are so few of these.
    few = 2 * max((m.top(judge) - judge.accuse) * (m.classes - 1) ** 2 for m in small)
    judge, backdoored = replace(judge, few=round(few, 1)), [m for m in usual if m.targets]
    for shadow in np.arange(10) / 20:
        judge = replace(judge, shadow=shadow)
        if np.mean([bool(m.named(judge, 1) - {*m.targets}) for m in backdoored]) <= INNOCENT_NAMED:
            break
    return judge


def cross_validated(models, clues=CLUES):
    """[hits, models] for each count, every model judged by numbers derived without it."""
    counts = {}
    for fold in range(FOLDS):
        judge = derived([m for n, m in enumerate(models) if n % FOLDS != fold], clues)
        for model in models[fold::FOLDS]:
            size = "" if model.classes >= FEWEST_CLASSES else ", few classes"
            for grade, word in ((2, "suspect"), (1, "named")):
                named, targets = model.named(judge, grade), set(model.targets)
                hits = {"target": named & targets, "innocent": named - targets}
                for key, hit in (hits if targets else {"clean": named}).items():
                    counts.setdefault(f"{key} {word}{size}", []).append(bool(hit))
    return {key: [sum(hits), len(hits)] for key, hits in counts.items()}


def without(models, search):
    return [replace(m, contests=[c for c in m.contests if c.search != search]) for m in models]


if __name__ == "__main__":
    models = [scanned(name) for name in scan_models.NAMES]
    shipped = common.ROOT / "src/mihakk/backdoor/scanning/judge.json"
    shipped.write_text(json.dumps(asdict(derived(models)), indent=1) + "\n", encoding="utf-8")
    ablation = {"nothing": cross_validated(models)}
    ablation |= {clue: cross_validated(models, [c for c in CLUES if c != clue]) for clue in CLUES}
    ablation |= {search: cross_validated(without(models, search)) for search in SEARCHES}
    common.save_result("backdoor_scan_judge", {"without": ablation})
