"""A faster way to run a PyTorch network on a CPU, for the passes that only search and compare."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Network = Callable[[Tensor], Tensor]

_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
_TOLERANCE = 0.025  # of the logits' spread


def faster_ways(network: nn.Module, is_large: bool) -> list[Callable[[Network, Tensor], Tensor]]:
    """Channels last and, for large images, bfloat16. The fastest comes first."""
    if not all(p.is_cpu and p.dtype == torch.float32 for p in network.parameters()):
        return []
    if not (is_large and _HAS_BFLOAT16):
        return [_channels_last]
    convolutions = sum(isinstance(module, nn.Conv2d) for module in network.modules())
    return [partial(_rounded, 0), partial(_rounded, convolutions // 10), _channels_last]


def first_that_agrees(exact: Network, candidates: list[Network]) -> Network:
    """The first batch settles which candidate is used, or that none is."""
    chosen: Network | None = None

    def run(x: Tensor) -> Tensor:
        nonlocal chosen
        chosen = chosen or next((c for c in candidates if _agree(exact, c, x[:4].detach())), exact)
        return chosen(x)

    return run


def _channels_last(network: Network, x: Tensor) -> Tensor:
    is_planes = x.ndim == 4 and x.shape[1] <= 4
    # `contiguous` would leave an image of one channel unmarked.
    return network(x.clone(memory_format=torch.channels_last) if is_planes else x)


def _rounded(spared: int, network: Network, x: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16), _ExactAtFirst(spared):
        return _channels_last(network, x)


class _ExactAtFirst(TorchFunctionMode):
    """Spares the first few convolutions, which can cause most of the rounding error."""

    def __init__(self, convolutions: int) -> None:
        super().__init__()
        self._left = convolutions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and self._left and args[0].dtype == torch.float32:
            self._left -= 1
            with torch.autocast("cpu", enabled=False):
                return func(*args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))


def _agree(exact: Network, fast: Network, x: Tensor) -> bool:
    with torch.no_grad():
        wanted = exact(x)
    try:
        with torch.enable_grad():
            given = fast(x.requires_grad_())
            torch.autograd.grad(given.sum(), x)
    except Exception:  # a network that calls `view` takes one layout only
        return False
    return bool((given - wanted).abs().mean() <= _TOLERANCE * wanted.std())
