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


def shortcut(network: nn.Module, exact: Network, is_large: bool) -> Network | None:
    """Channels last and, for large images, bfloat16. The first batch shows whether that suits."""
    if not all(p.is_cpu and p.dtype == torch.float32 for p in network.parameters()):
        return None
    ways: list[Network] = [partial(_channels_last, exact)]
    if is_large and _HAS_BFLOAT16:
        convolutions = sum(isinstance(module, nn.Conv2d) for module in network.modules())
        ways = [partial(_rounded, ways[0], spared) for spared in (0, convolutions // 10)] + ways
    chosen: Network | None = None

    def run(x: Tensor) -> Tensor:
        nonlocal chosen
        chosen = chosen or next((way for way in ways if _agree(exact, way, x[:4].detach())), exact)
        return chosen(x)

    return run


def _channels_last(network: Network, x: Tensor) -> Tensor:
    is_planes = x.ndim == 4 and x.shape[1] <= 4
    # `contiguous` would leave an image of one channel unmarked.
    return network(x.clone(memory_format=torch.channels_last) if is_planes else x)


def _rounded(network: Network, spared: int, x: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16), _ExactAtFirst(spared):
        return network(x)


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


@torch.enable_grad()
def _agree(exact: Network, fast: Network, x: Tensor) -> bool:
    wanted = exact(x).detach()
    try:
        given = fast(x.requires_grad_())
        torch.autograd.grad(given.sum(), x)
    except Exception:  # a network that calls `view` takes one layout only
        return False
    return bool((given - wanted).abs().mean() <= _TOLERANCE * wanted.std())
