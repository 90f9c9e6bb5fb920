"""A copy of a model, retrained to its answers on clean images. It forgets what those never use."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.model import Model, Trainable, margin
from mihakk.runs import checkpoint

_STEPS, _BATCH, _RATE, _DECAY = 120, 32, 0.07, 0.3


def most_learned(model: Model) -> int:
    """Clean images past this many add little, and take memory."""
    return min(500, max(60, 2**25 // torch.Size(model.shape).numel()))


def trained_twin(model: Model, x: Tensor) -> Trainable | None:
    """None for a model that cannot be copied."""
    twin, answers = model.copy(), model.logits(x)
    if twin is None:
        return None

    def train() -> list[Tensor]:
        steps, batch = (_STEPS // 2, _BATCH // 4) if model.is_large else (_STEPS, _BATCH)
        random = torch.Generator().manual_seed(0)
        training = Distillation(twin, steps, _RATE, _DECAY, usual_margin(answers) / 3)
        for _ in model.batches(torch.arange(steps), "Retraining a copy", model.batch_size):
            first, second = x[torch.randint(len(x), (2, batch), generator=random)]
            mixed = varied(first, second, random)
            training.step(mixed, model.quick.logits(mixed))
        return twin.weights

    twin.load(checkpoint.resumed("twin", (x, answers), train))
    return twin


def varied(x: Tensor, others: Tensor, random: torch.Generator) -> Tensor:
    """Moved, and mixed with a little of another image, to stand in for what a small set lacks."""
    share = 0.5 * torch.rand(len(x), 1, 1, 1, generator=random).square()
    return moved(x, random).lerp(moved(others, random), share)


def moved(x: Tensor, random: torch.Generator) -> Tensor:
    """By whole pixels, up to an eighth of the side."""
    reach = min(x.shape[2:]) // 8
    padded = functional.pad(x, [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (len(x), 2), generator=random).tolist()
    return torch.stack(
        [
            image.narrow(1, top, x.shape[2]).narrow(2, left, x.shape[3])
            for image, (top, left) in zip(padded, corners, strict=True)
        ]
    )


class Distillation:
    """Fits a copy to given logits, the same way whatever the scale of its weights.

    `rate` is a share of each tensor's size, within usual bounds, and `decay` about twice the
    share that an unused weight loses in all.
    """

    def __init__(
        self, student: Trainable, steps: int, rate: float, decay: float, temperature: float
    ) -> None:
        self._student, self._temperature = student, temperature
        rates = [rate * min(max(size, 0.01), 0.1) for size in _sizes(student.parameters)]
        groups = [
            {"params": [parameter], "lr": own, "weight_decay": decay / steps / own}
            for parameter, own in zip(student.parameters, rates, strict=True)
        ]
        self._optimiser = torch.optim.AdamW(groups)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / 10, 1 - step / steps)
        )

    @torch.enable_grad()
    def step(self, x: Tensor, logits: Tensor) -> None:
        model, wanted = self._student.model.quick, (logits / self._temperature).softmax(1)
        for part, goal in zip(*(each.split(model.batch_size) for each in (x, wanted)), strict=True):
            given = model.function(part) / self._temperature
            functional.cross_entropy(given, goal, reduction="sum").backward()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._schedule.step()

    def state_dict(self) -> list[Any]:
        return [self._student.weights, self._optimiser.state_dict(), self._schedule.state_dict()]

    def load_state_dict(self, state: list[Any]) -> None:
        self._student.load(state[0])
        self._optimiser.load_state_dict(state[1])
        self._schedule.load_state_dict(state[2])


def usual_margin(logits: Tensor) -> float:
    return max(float(margin(logits, logits.argmax(1)).median()), 1e-6)


def _sizes(parameters: Sequence[Tensor]) -> list[float]:
    return [float(each.detach().float().square().mean().sqrt()) for each in parameters]
