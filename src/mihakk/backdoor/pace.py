"""How long a model takes, so that a job can say how long it will."""

import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from mihakk.backdoor.model import Model

_ENOUGH_SECONDS = 0.3


class Pace(NamedTuple):
    """Seconds an image."""

    forward: float
    gradient: float

    @classmethod
    def of(cls, model: Model, x: Tensor) -> Pace:
        x, quick = x[torch.arange(model.batch_size) % len(x)], model.quick
        forward = timed(lambda: quick.logits(x)) / len(x)
        if not model.has_gradients:
            return cls(forward, 0)
        return cls(forward, timed(lambda: quick.gradient(x, torch.zeros(len(x)).long())) / len(x))

    def seconds(self, forward: float = 0, gradient: float = 0, training: float = 0) -> float:
        """Training takes the weights' gradients as well as the image's."""
        return forward * self.forward + (gradient + 1.5 * training) * self.gradient


def timed(call: Callable[[], object]) -> float:
    """The first call sets things up, so it is not counted."""
    call()
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS and len(times) < 3:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)
