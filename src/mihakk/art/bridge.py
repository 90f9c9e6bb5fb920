"""From an ART classifier to the one differentiable function that the algorithms see."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from art.defences.preprocessor.preprocessor import PreprocessorPyTorch
from art.estimators.classification import KerasClassifier, PyTorchClassifier, TensorFlowV2Classifier
from art.estimators.classification.classifier import ClassifierMixin
from torch import Tensor

from mihakk.art.pytorch import (
    LayerInputs,
    evaluating,
    pytorch_copy,
    pytorch_logits,
    pytorch_weights,
)
from mihakk.art.settings import preprocessing_steps
from mihakk.art.shortcut import faster_ways, first_that_agrees
from mihakk.backdoor.model import Model, Trainable
from mihakk.backdoor.pixels import Pixels
from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of


def has_gradients(classifier: Any) -> bool:
    return isinstance(classifier, PyTorchClassifier | TensorFlowV2Classifier | KerasClassifier)


def require_classifier(classifier: Any) -> Any:
    if not isinstance(classifier, ClassifierMixin):
        require_gradients(classifier)
    return classifier


def require_gradients(classifier: Any) -> None:
    if not has_gradients(classifier):
        raise InputError(
            f"This needs gradients, and cannot get them from a "
            f"{type(classifier).__name__}. Wrap the network in ART's PyTorchClassifier, "
            "HuggingFaceClassifierPyTorch, TensorFlowV2Classifier or KerasClassifier."
        )


def pixels_of(classifier: Any, sample: Any) -> Pixels:
    """`sample` supplies the range when the classifier has no clip_values."""
    first = getattr(classifier, "channels_first", False)
    return Pixels.describe(classifier.input_shape, first, classifier.clip_values, sample)


def model_of(classifier: Any, pixels: Pixels, verbose: bool = False) -> Model:
    def around(network: Callable[[Tensor], Tensor]) -> Model:
        return model_around(network, classifier, pixels, verbose)

    def copy() -> Trainable | None:
        with suppress(InputError):
            return trainable_copy(classifier, pixels, verbose)[0]
        return None

    if not has_gradients(classifier):
        asked = around(lambda x: torch.tensor(classifier.predict(x.detach().numpy())).float())
        return replace(asked, has_gradients=False)
    if isinstance(classifier, PyTorchClassifier):
        model = around(pytorch_logits(classifier))
        ways = faster_ways(classifier.model, model.is_large)
        faster = [around(partial(way, pytorch_logits(classifier))).function for way in ways]
        shortcut = first_that_agrees(model.function, faster)

        def watched(x: Tensor, show: Callable[[Tensor], None]) -> Tensor:
            with LayerInputs(show):
                return model.function(x)

        return replace(model, shortcut=shortcut, watched=watched, copy=copy)
    from mihakk.art.tensorflow import tensorflow_layers, tensorflow_logits

    layers = tensorflow_layers(classifier)

    def showing(show: Callable[[Tensor], None], x: Tensor) -> Tensor:
        *inner, logits = map(torch.from_numpy, layers(x.numpy()))
        for values in inner:
            show(values)
        return logits

    model = around(_through_numpy(*tensorflow_logits(classifier)))
    return replace(
        model, watched=lambda x, show: around(partial(showing, show)).function(x), copy=copy
    )


def trainable_copy(
    classifier: Any, pixels: Pixels, verbose: bool
) -> tuple[Trainable, Callable[[], Any]]:
    """With a function that gives the copy, once trained, as an estimator like `classifier`."""
    if isinstance(classifier, PyTorchClassifier):
        made = pytorch_copy(classifier)
        weights = [each for each in made.model.parameters() if each.is_floating_point()]
        if not weights:
            raise InputError("The model has no weights that can be trained.")
        frozen = [each.requires_grad_() for each in weights if not each.requires_grad]
        model = model_of(made, pixels, verbose)

        def finish() -> None:
            for each in frozen:
                each.requires_grad_(False)
    else:
        from mihakk.art.tensorflow import TrainableNetwork, tensorflow_copy

        network = TrainableNetwork(made := tensorflow_copy(classifier))
        model = model_around(network, made, pixels, verbose)
        weights, finish = network.parameters, network.store

    def finished() -> Any:
        finish()
        return made

    return Trainable(model, weights), finished


def own_scores(classifier: Any, x: np.ndarray, batch_size: int) -> np.ndarray | None:
    """What `predict` gives. None for ART's KerasClassifier where it cannot predict at all."""
    unbroken = suppress(TypeError) if isinstance(classifier, KerasClassifier) else nullcontext()
    is_torch = isinstance(classifier, PyTorchClassifier)
    modes_kept = evaluating(classifier.model) if is_torch else nullcontext()
    with blamed_on_model("in its own predict"), unbroken, modes_kept:
        parts = np.split(x, range(batch_size, len(x), batch_size))
        return np.concatenate([classifier.predict(part) for part in parts]).reshape(len(x), -1)
    return None


def digest_of_classifier(classifier: Any, pixels: Pixels, processor: str) -> str | None:
    """Of its weights, its range and its preprocessing. None if it shows no weights."""
    if isinstance(classifier, PyTorchClassifier):
        weights = pytorch_weights(classifier)
    elif not has_gradients(classifier):
        return None
    else:
        network = classifier.model
        variables = getattr(network, "weights", None) or getattr(network, "variables", ())
        weights = [np.ravel(variable.numpy()).view(np.uint8) for variable in variables]
    settings = [processor, str(pixels.input_shape), pixels.low.tobytes(), pixels.high.tobytes()]
    for step in preprocessing_steps(classifier):
        values = [np.asarray(getattr(step, name, None)) for name in step.params]
        settings += [type(step).__name__, *(v.tobytes() for v in values if v.dtype != object)]
    return digest_of([*weights, *settings]) if weights else None


def model_around(
    network: Callable[[Tensor], Tensor], classifier: Any, pixels: Pixels, verbose: bool
) -> Model:
    prepare = _preprocessing(classifier, pixels)
    classes = int(classifier.nb_classes)

    def function(x: Tensor) -> Tensor:
        with blamed_on_model(f"on {len(x)} images of shape {pixels.input_shape}"):
            output = network(prepare(x))
        if classes == 2 and output.shape in ((len(x),), (len(x), 1)):
            output = torch.nn.functional.pad(output.view(-1, 1), (1, 0))
        if output.shape != (len(x), classes):
            raise InputError(
                f"For {len(x)} images the model's output has shape {tuple(output.shape)}, "
                f"but nb_classes is {classes}."
            )
        if output.min() >= 0 and (output.sum(1) - 1).abs().max() < 1e-4:
            return (output + 1e-37).log()  # probabilities that no one softmax made: an ensemble's
        return output

    return Model(function, pixels.shape, classes, verbose)


def _preprocessing(classifier: Any, pixels: Pixels) -> Callable[[Tensor], Tensor]:
    """From 0-1 images to what the network takes: ART's defences, then its standardisation."""
    steps = [
        _in_torch(step)
        if isinstance(step, PreprocessorPyTorch)
        else _through_numpy(_images_only(step), step.estimate_gradient)
        for step in preprocessing_steps(classifier)
        if has_gradients(classifier)  # any other is asked through `predict`, which does them
    ]

    def prepare(x: Tensor) -> Tensor:
        x = pixels.from_unit(x)
        for step in steps:
            x = step(x)
        return x

    return prepare


def _in_torch(step: Any) -> Callable[[Tensor], Tensor]:
    """ART's own `estimate_gradient` fails on a step that changes the shape, as resizing does."""
    is_exact = type(step).estimate_forward is PreprocessorPyTorch.estimate_forward

    def run(x: Tensor) -> Tensor:
        x = x.to(step.device)
        result = step.forward(x)[0]
        if x.requires_grad and not is_exact:
            estimate = step.estimate_forward(x)
            result = result.detach() + (estimate - estimate.detach())
        return result.float().cpu()

    return run


def _images_only(step: Any) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: step(x, None)[0]


def _through_numpy(
    forward: Callable[[np.ndarray], np.ndarray],
    backward: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Callable[[Tensor], Tensor]:
    return lambda x: _NumpyStep.apply(x, forward, backward)


class _NumpyStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, forward: Any, backward: Any) -> Tensor:
        ctx.x, ctx.estimate_gradient = x.detach().numpy(), backward
        return torch.from_numpy(np.array(forward(ctx.x), np.float32))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient = ctx.estimate_gradient(ctx.x, upstream[0].contiguous().numpy())
        return torch.from_numpy(np.array(gradient, np.float32)), None, None
