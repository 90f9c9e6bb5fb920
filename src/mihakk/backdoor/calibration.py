"""What the signals look like on one model's clean data."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor import signals
from mihakk.backdoor.conformal import Reference, fewest_references
from mihakk.backdoor.hosts import Hosts, shuffled
from mihakk.backdoor.mistakes import provoke
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.sanity import checked_answers
from mihakk.backdoor.suspects import Suspects
from mihakk.errors import InputError
from mihakk.runs import checkpoint

# What an input is compared with: honest mistakes when its label is known, else all clean inputs.
MISTAKES, INPUTS = "mistakes", "inputs"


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
    names: tuple[str, ...] = tuple(signals.MEANINGS)
    references: dict[str, Reference] = field(default_factory=dict)

    @classmethod
    def start(cls, model: Model, images: Images, labels: Tensor) -> "Calibration":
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
    ) -> tuple[np.ndarray, Tensor]:
        """The signals of `rows`, and their source labels: as given for them, or else guessed."""
        values = np.empty((len(rows), len(self.names)), np.float32)
        used = torch.empty(len(rows), dtype=torch.long)
        for part in self.model.batches(torch.arange(len(rows)), task, self.hosts.per_step):
            known = [None if given is None else given[part] for given in (sources, origins)]
            suspects = Suspects.gather(self.model, self.hosts, images[rows[part]], *known)
            values[part.numpy()] = self._signals(suspects).numpy()
            used[part] = suspects.source
        return values, used

    def _signals(self, suspects: Suspects) -> Tensor:
        given = suspects.x, suspects.logits, suspects.source, suspects.hosts, *suspects.usual_range
        step = " ".join(self.names)
        return checkpoint.resumed(step, given, lambda: [signals.measure(suspects, self.names)])[0]

    def reference(self, kind: str, rate: float) -> Reference:
        needed = fewest_references(rate)
        if self.clean is not None and len(self.references.get(kind, ())) < needed:
            build = self._honest_mistakes if kind == MISTAKES else self._clean_inputs
            self.references[kind] = build(self.clean, rate)
        held = len(self.references.get(kind, ()))
        if held < needed:
            raise InputError(_too_few(held, kind, rate, "the saved calibration holds"))
        return self.references[kind]

    def _enough(self, rate: float) -> int:
        """The rate holds on average with fewer references too, but varies more."""
        return math.ceil((6 if self.model.is_large else 20) / rate)

    def _clean_inputs(self, clean: CleanSet, rate: float) -> Reference:
        rows = shuffled(len(clean.labels), seed=1)[: self._enough(rate)]
        if len(rows) < fewest_references(rate):
            raise InputError(_too_few(len(rows), INPUTS, rate, "the clean set has"))
        return Reference(self.measure(clean.images, rows, task="Calibrating")[0])

    def _honest_mistakes(self, clean: CleanSet, rate: float) -> Reference:
        order = shuffled(len(clean.labels), seed=1)
        wrong = clean.predicted[order] != clean.labels[order]
        real = order[wrong][: self._enough(rate)]
        # Bent copies stand in for real mistakes, and make way as those approach 4 / rate.
        wanted = max(0, math.ceil((1 if self.model.is_large else 3) * (4 / rate - len(real))))
        bent, origins = provoke(self.model, clean.images, clean.labels, order[~wrong], wanted)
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
