"""Lets a graph that was exported for one size of batch take any."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_RESHAPES = (torch.reshape, torch.ops.aten.view.default, torch.ops.aten.reshape.default)


class AnyBatch(nn.Module):
    """In one pass if only its reshapes know the size, as in most CNNs. Otherwise part by part."""

    def __init__(self, network: nn.Module, batch: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self._batch, self._is_whole = network.eval(), batch, False
        x = torch.rand(batch + 2, *shape, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            wanted, self._is_whole = self(x), True
            try:
                given = self(x)
                self._is_whole = given.shape == wanted.shape and given.allclose(wanted, atol=1e-3)
            except RuntimeError:
                self._is_whole = False

    def forward(self, x: Tensor) -> Tensor:
        if self._is_whole:
            with _Resized(self._batch, len(x)):
                return self.network(x)
        filled = x[torch.arange(len(x) + -len(x) % self._batch) % len(x)]
        return torch.cat([self.network(part) for part in filled.split(self._batch)])[: len(x)]


class _Resized(TorchFunctionMode):
    def __init__(self, exported: int, given: int) -> None:
        super().__init__()
        self._exported, self._given = exported, given

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_batch = func in _RESHAPES and args[0].ndim > 1 and len(args[0]) == self._given
        if is_batch and list(args[1][:1]) == [self._exported]:
            args = args[0], (self._given, *args[1][1:])
        return func(*args, **(kwargs or {}))
