"""What the signals look like on one model's clean data."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor import transplant_signals
from mihakk.backdoor.conformal import Reference, fewest_references
from mihakk.backdoor.hosts import Hosts, shuffled
from mihakk.backdoor.mistakes import provoke
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.sanity import checked_answers
from mihakk.backdoor.signals import Baseline
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space
from mihakk.backdoor.twin import most_learned
from mihakk.errors import InputError
from mihakk.runs import checkpoint

# What an input is compared with: honest mistakes when its label is known, else all clean inputs.
MISTAKES, INPUTS = "mistakes", "inputs"
_FEWEST_LEARNED = 30
_CARRY_REFERENCES = 60


@dataclass(frozen=True)
class CleanSet:
    images: Images
    labels: Tensor
    predicted: Tensor


@dataclass
class Calibration:
    """Each reference is measured when it is first needed. A loaded one has no `clean` set."""

    model: Model
    hosts: Hosts
    fingerprint: np.ndarray
    clean: CleanSet | None = None
    names: tuple[str, ...] = ()
    references: dict[str, Reference] = field(default_factory=dict)
    baseline: Baseline | None = None
    carries: Reference | None = None
    _learned: int = 0  # how many of the shuffled clean images went to the baseline

    @classmethod
    def start(cls, model: Model, images: Images, labels: Tensor) -> Calibration:
        predicted = checked_answers(model, images, labels)
        hosts = Hosts.choose(model, images, labels, predicted)
        return cls(model, hosts, _steady_answers(model, hosts), CleanSet(images, labels, predicted))

    def still_fits(self) -> bool:
        """Compares answers, not weights, so a change of device passes and one of scaling fails."""
        answers, before = _answers(self.model, self.hosts), self.fingerprint
        if answers.shape != before.shape:
            return False
        if np.abs(answers - before).max() <= 0.01 * before.std():
            return True
        # A model behind a random defence differs from itself too.
        now, again = (_steady_answers(self.model, self.hosts) for _ in range(2))
        return bool(np.abs(now - before).mean() <= 2 * np.abs(now - again).mean())

    def measure(
        self,
        images: Images,
        rows: Tensor,
        sources: Tensor | None = None,
        origins: Tensor | None = None,
        task: str = "Inspecting",
    ) -> tuple[np.ndarray, Tensor, Tensor]:
        """The signals of `rows`, their answers, and their true labels: as given, or guessed."""
        values = np.empty((len(rows), len(self.names)), np.float32)
        answers, used = torch.empty(2, len(rows), dtype=torch.long)
        copies = 1 if self.baseline else self.hosts.per_step
        for part in self.model.batches(torch.arange(len(rows)), task, copies):
            known = [None if given is None else given[part] for given in (sources, origins)]
            x = images[rows[part]]
            found = self.baseline.measure(x) if self.baseline else self._transplanted(x, *known)
            values[part.numpy()], answers[part], used[part] = found[0].numpy(), *found[1:]
        return values, answers, used if sources is None else sources

    def _transplanted(self, x: Tensor, *known: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        suspects = Suspects.gather(self.model, self.hosts, x, *known)
        given = x, suspects.logits, suspects.source, suspects.hosts, *suspects.usual_range
        (values,) = checkpoint.resumed(
            " ".join(self.names), given, lambda: [transplant_signals.measure(suspects, self.names)]
        )
        return values, suspects.target, suspects.source

    def carry(self, x: Tensor, sources: Tensor, origins: Tensor | None = None) -> np.ndarray:
        """(n, 1): how well a small part of each image takes its answer to clean images."""
        values = np.empty((len(x), 1), np.float32)
        for part in self.model.batches(torch.arange(len(x)), "Moving marks", self.hosts.per_step):
            own = None if origins is None else origins[part]
            suspects = Suspects.gather(self.model, self.hosts, x[part], sources[part], own)
            values[part.numpy(), 0] = in_space(suspects).carry.numpy()
        return values

    def carry_reference(self) -> Reference:
        if self.carries is None:
            count = _CARRY_REFERENCES // (1 + self.model.is_large)
            x, rows = self.hosts.images[:count].float(), self.hosts.rows[:count]
            runners_up = self.model.logits(x).topk(2).indices[:, 1]
            self.carries = Reference(self.carry(x, runners_up, rows))
        return self.carries

    def reference(self, kind: str, rate: float) -> Reference:
        needed = fewest_references(rate)
        if self.clean is not None and len(self.references.get(kind, ())) < needed:
            self._learn(self.clean, needed)
            build = self._honest_mistakes if kind == MISTAKES else self._clean_inputs
            self.references[kind] = build(self.clean, rate)
        held = len(self.references.get(kind, ()))
        if held < needed:
            raise InputError(_too_few(held, kind, rate, "the saved calibration holds"))
        return self.references[kind]

    def _learn(self, clean: CleanSet, needed: int) -> None:
        """From up to half of the clean images. Only a lower rate, needing more, splits anew."""
        total = len(clean.labels)
        count = max(0, min(most_learned(self.model), total // 2, total - 2 * needed))
        if self.names and count >= self._learned:
            return
        rows = shuffled(total, seed=1)[:count]
        # Its mistakes are left for the references, which are always short of them.
        rows = rows[clean.predicted[rows] == clean.labels[rows]]
        is_enough = len(rows) >= _FEWEST_LEARNED
        if not (is_enough or self.model.has_gradients):
            raise InputError(
                f"A model with no gradients needs more clean images than {total}. Give about "
                f"{2 * (needed + 2 * _FEWEST_LEARNED)} or more."
            )
        self.baseline = Baseline.learn(self.model, clean.images[rows]) if is_enough else None
        self.names = self.baseline.names if self.baseline else tuple(transplant_signals.MEANINGS)
        self._learned, self.references = count * is_enough, {}

    def _enough(self, rate: float) -> int:
        """The rate holds on average with fewer references too, but varies more."""
        of_small, of_large = (100, 10) if self.baseline else (20, 6)
        return math.ceil((of_large if self.model.is_large else of_small) / rate)

    def _clean_inputs(self, clean: CleanSet, rate: float) -> Reference:
        rows = shuffled(len(clean.labels), seed=1)[self._learned :][: self._enough(rate)]
        if len(rows) < fewest_references(rate):
            raise InputError(_too_few(len(rows), INPUTS, rate, "the clean set has"))
        return Reference(self.measure(clean.images, rows, task="Calibrating")[0])

    def _honest_mistakes(self, clean: CleanSet, rate: float) -> Reference:
        order = shuffled(len(clean.labels), seed=1)
        wrong = clean.predicted[order] != clean.labels[order]
        real = order[wrong][: self._enough(rate)]
        # Bent copies stand in for real mistakes, and make way as those approach 4 / rate.
        wanted = max(0, math.ceil((1 if self.model.is_large else 3) * (4 / rate - len(real))))
        unseen = order[self._learned :][~wrong[self._learned :]]
        bent, origins = provoke(self.model, clean.images, clean.labels, unseen, wanted)
        if len(real) + len(bent) < fewest_references(rate):
            source = f"the {len(order)} clean images and bent copies of them give"
            raise InputError(_too_few(len(real) + len(bent), MISTAKES, rate, source))
        values = [
            self.measure(clean.images, real, clean.labels[real], task="Calibrating")[0],
            self.measure(
                bent, torch.arange(len(bent)), clean.labels[origins], origins, "Calibrating"
            )[0],
        ]
        return Reference(np.concatenate(values))


def _answers(model: Model, hosts: Hosts) -> np.ndarray:
    return model.logits(hosts.images[:16].float()).log_softmax(1).numpy()


def _steady_answers(model: Model, hosts: Hosts) -> np.ndarray:
    first = _answers(model, hosts)
    if np.allclose(first, _answers(model, hosts), atol=1e-3):
        return first
    return np.mean([_answers(model, hosts) for _ in range(32)], 0)


def _too_few(found: int, kind: str, rate: float, source: str) -> str:
    what = "honest mistakes" if kind == MISTAKES else "clean images"
    supported = math.ceil(2000 / (found + 1)) / 1000
    other_way = f", or set the rate to {supported:g} or more" if supported < 1 else ""
    return (
        f"A false-alarm rate of {rate:g} needs {fewest_references(rate)} {what}, but {source} "
        f"{found}. Calibrate on about {math.ceil(10 / rate)} clean images or more{other_way}."
    )
