"""PyTorch and Hugging Face estimators."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from art.estimators.classification import HuggingFaceClassifierPyTorch, PyTorchClassifier
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mihakk.art.settings import shared_settings, twin
from mihakk.errors import InputError

_CONVOLUTIONS = torch.conv2d, torch.ops.aten.conv2d.default, torch.ops.aten.convolution.default
_DENSE = nn.functional.linear, torch.ops.aten.linear.default


def pytorch_logits(classifier: Any) -> Callable[[Tensor], Tensor]:
    """The network runs on its own device and in its own precision; images come and go by CPU."""
    network = classifier.model
    processor = getattr(classifier, "processor", None) or (lambda x: x)
    weights = next((p for p in network.parameters() if p.is_floating_point()), torch.empty(0))
    ends_in_squash = True  # until a call shows otherwise, since watching slows every operation

    def run(x: Tensor) -> Tensor:
        with evaluating(network):
            output = network(processor(x.to(weights.device, weights.dtype)))
        output = getattr(output, "logits", output)
        if not isinstance(output, Tensor):
            raise InputError(f"The model returns a {type(output).__name__}, not a tensor.")
        return output

    def logits(x: Tensor) -> Tensor:
        nonlocal ends_in_squash
        if ends_in_squash:
            with _LastSquash() as last:
                output = run(x)
            ends_in_squash = last.made(output)
            if ends_in_squash:
                return last.logits.view_as(output).float().cpu()
        else:
            output = run(x)
        return output.float().cpu()

    return logits


def pytorch_weights(classifier: Any) -> list[Any]:
    """As bytes, since NumPy has no bfloat16."""
    stored = classifier.model.state_dict().values()
    dense = [value.detach().cpu().to_dense() for value in stored if isinstance(value, Tensor)]
    return [value.flatten().contiguous().view(torch.uint8).numpy() for value in dense]


class _LastSquash(TorchFunctionMode):
    """Keeps the input of a final softmax or sigmoid, whose output saturates on a trigger."""

    logits = result = torch.empty(0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("softmax", "sigmoid") and args:
            self.logits, self.result = args[0], result
        return result

    def made(self, output: Tensor) -> bool:
        return self.result.data_ptr() == output.data_ptr() and self.result.numel() == output.numel()


class LayerInputs(TorchFunctionMode):
    """Shows what goes into each convolution and dense layer, channels last."""

    def __init__(self, show: Callable[[Tensor], None]) -> None:
        super().__init__()
        self._show, self._last = show, None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (func in _CONVOLUTIONS or func in _DENSE) and args and args[0] is not self._last:
            self._last = args[0]
            self._show(args[0].movedim(1, -1) if func in _CONVOLUTIONS else args[0])
        return func(*args, **(kwargs or {}))


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


def pytorch_copy(classifier: Any) -> Any:
    """An estimator like `classifier` that shares no weights with it."""
    try:
        network, optimiser = copy.deepcopy((classifier.model, classifier.optimizer))
    except (TypeError, RuntimeError) as error:
        raise InputError(f"PyTorch cannot copy this model: {error}") from error
    network.zero_grad()
    extras = {}
    if isinstance(classifier, HuggingFaceClassifierPyTorch):
        # ART replaces `forward` with a closure, which would still call the original network.
        del network.forward
        extras["processor"] = classifier.processor
    kind = HuggingFaceClassifierPyTorch if extras else PyTorchClassifier
    with torch.random.fork_rng([]):  # ART tries a Hugging Face model on a random image
        plain = kind(
            network.eval(),
            classifier.loss,
            classifier.input_shape,
            classifier.nb_classes,
            optimiser,
            device_type=classifier.device_type,
            **extras,
            **shared_settings(classifier),
        )
    return twin(classifier, plain)
