"""Sends a transformer's matrix products to oneDNN, without touching the model.

Torch's default on x86 is MKL, which leaves AMD's AVX-512 unused. Without that, MKL is the faster.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_ONE_DNN = torch.ops.mkldnn
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_IS_AVAILABLE = _HAS_AVX512 and hasattr(_ONE_DNN, "_linear_pointwise")
_DTYPES = [torch.float32] * _IS_AVAILABLE
_DTYPES += [torch.bfloat16] * (_IS_AVAILABLE and _ONE_DNN._is_mkldnn_bf16_supported())
# Beyond this, attention is better off never forming its whole matrix.
_SHORT_TEXT_TOKENS = 128


class OneDnnKernels(TorchFunctionMode):
    """`repack` copies each weight into oneDNN's layout, which pays over several batches."""

    def __init__(self, repack: bool) -> None:
        super().__init__()
        self._repack = repack
        self._packed: dict[torch.Tensor, torch.Tensor] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.linear and len(args) == 3 and _suits(*args[:2]):
            inputs, weight, bias = args
            return _ONE_DNN._linear_pointwise(inputs, self._laid_out(weight), bias, "none", [], "")
        if func is functional.scaled_dot_product_attention and _is_plain_attention(args, kwargs):
            query, key, value = args
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            mask = kwargs.get("attn_mask")
            return (scores if mask is None else scores + mask).softmax(-1) @ value
        return func(*args, **kwargs)

    def _laid_out(self, weight: torch.Tensor) -> torch.Tensor:
        if not (self._repack and isinstance(weight, torch.nn.Parameter)):
            return weight
        if weight not in self._packed:
            self._packed[weight] = _ONE_DNN._reorder_linear_weight(weight, 1024)
        return self._packed[weight]


def _suits(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    is_dense = type(weight) in (torch.Tensor, torch.nn.Parameter) and weight.ndim == 2
    return is_dense and inputs.is_cpu and inputs.dtype == weight.dtype in _DTYPES


def _is_plain_attention(args: Any, kwargs: dict[str, Any]) -> bool:
    mask = kwargs.get("attn_mask")
    return (
        len(args) == 3
        and args[0].is_cpu
        and args[0].dtype == torch.bfloat16 in _DTYPES
        and args[1].shape[-2] <= _SHORT_TEXT_TOKENS
        and (mask is None or mask.dtype == torch.bfloat16)
        and not any(value for name, value in kwargs.items() if name != "attn_mask")
    )
