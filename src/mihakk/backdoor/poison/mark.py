"""What a trigger recovered from training rows can do, and the test that it is one."""

from typing import Protocol

from torch import Tensor

from mihakk.backdoor.model import Model

FEWEST_ROWS = 8


class Mark(Protocol):
    @property
    def kind(self) -> str: ...

    def is_on(self, x: Tensor) -> Tensor: ...

    def put_on(self, x: Tensor) -> Tensor: ...


def share_answered(model: Model, x: Tensor, label: int) -> float:
    return float((model.logits(x).argmax(1) == label).float().mean())
