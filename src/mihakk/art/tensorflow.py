"""TensorFlow 2 and Keras estimators. Imported only when one is used."""

import random
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import torch
from art.estimators.classification import KerasClassifier, TensorFlowV2Classifier

from mihakk.art.settings import preprocessing_steps, shared_settings, twin
from mihakk.errors import InputError

_LAYERS = ("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2")


def tensorflow_logits(
    classifier: Any,
) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    """The logits of a batch, and the gradient of any weighted sum of them."""

    @tf.function(reduce_retracing=True, autograph=False)
    def forward(x: Any) -> Any:
        return _logits(classifier, x)

    @tf.function(reduce_retracing=True, autograph=False)
    def backward(x: Any, upstream: Any) -> Any:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            logits = _logits(classifier, x)
        gradient = tape.gradient(logits, x, upstream)
        if gradient is None:
            raise InputError("The model gives no gradients: its output is cut from its input.")
        return gradient

    return (lambda x: forward(x).numpy()), (lambda x, upstream: backward(x, upstream).numpy())


def tensorflow_layers(classifier: Any) -> Callable[[np.ndarray], list[np.ndarray]]:
    """What goes into each convolution and dense layer, and then the logits."""

    @tf.function(reduce_retracing=True, autograph=False)
    def forward(x: Any) -> Any:
        logits = _logits(classifier, x)
        layers = [op for op in logits.graph.get_operations() if op.type in _LAYERS]
        return [*(tf.cast(op.inputs[0], tf.float32) for op in layers), logits]

    return lambda x: [each.numpy() for each in forward(x)]


def _logits(classifier: Any, x: Any) -> Any:
    output = classifier.model(x, training=False)
    if isinstance(output, list | tuple):
        output = output[getattr(classifier, "output_layer", 0)]
    output = getattr(output, "logits", output)
    # A final softmax or sigmoid saturates on a trigger, so take what went into it.
    source = output
    while source.op.type in ("Identity", "Cast"):
        source = source.op.inputs[0]
    squashed = source.op.type in ("Softmax", "Sigmoid")
    return tf.cast(source.op.inputs[0] if squashed else output, tf.float32)


def tensorflow_copy(classifier: Any) -> Any:
    """An estimator like `classifier` that shares no weights with it."""
    original = classifier.model
    # transformers 4 points tf.keras at Keras 2, whichever the model was made with.
    library = keras if isinstance(original, keras.Model) else tf.keras
    if not isinstance(original, library.Model):
        raise InputError(f"Only a Keras model can be copied, not a {type(original).__name__}.")
    state = random.getstate()  # Keras seeds new layers from it
    try:
        model = library.models.clone_model(original)
        model(_sample(classifier))  # a subclassed model has no weights until called
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"Keras cannot copy this model; does each layer of yours have get_config? {error}"
        ) from error
    finally:
        random.setstate(state)
    if not model.trainable_variables:
        raise InputError("The model has no weights that can be trained.")
    model.set_weights(original.get_weights())
    if original.compiled:
        model.compile_from_config(original.get_compile_config())
    settings = shared_settings(classifier)
    if isinstance(classifier, KerasClassifier):
        layer = classifier.output_layer
        return KerasClassifier(model, classifier.use_logits, output_layer=layer, **settings)
    old = classifier.optimizer
    plain = TensorFlowV2Classifier(
        model,
        classifier.nb_classes,
        classifier.input_shape,
        classifier.loss_object,
        old and type(old).from_config(old.get_config()),
        classifier.train_step,
        **settings,
    )
    return twin(classifier, plain)


def _sample(classifier: Any) -> np.ndarray:
    """One image as the network takes it, since preprocessing may change the shape."""
    x = np.zeros((1, *classifier.input_shape), np.float32)
    for step in preprocessing_steps(classifier):
        x = step(x, None)[0]
    return x


class TrainableNetwork:
    """A Keras model's weights as torch tensors, so that one training loop serves both."""

    def __init__(self, classifier: Any) -> None:
        self._variables = classifier.model.trainable_variables
        self.parameters = [torch.tensor(v.numpy(), requires_grad=True) for v in self._variables]
        self._stored: list[int] = []
        self.forward = tensorflow_logits(classifier)[0]

        @tf.function(reduce_retracing=True, autograph=False)
        def backward(x: Any, upstream: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(x)
                logits = _logits(classifier, x)
            found = tape.gradient(logits, [x, *self._variables], upstream)
            return [each if each is None else tf.convert_to_tensor(each) for each in found]

        self.backward = backward

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        self.store()
        return _Call.apply(self, x, *self.parameters)

    def store(self) -> None:
        if self._stored != (versions := [each._version for each in self.parameters]):
            for variable, parameter in zip(self._variables, self.parameters, strict=True):
                variable.assign(parameter.detach().numpy())
            self._stored = versions


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: TrainableNetwork, x: torch.Tensor, *_: Any) -> torch.Tensor:
        ctx.network, ctx.x = network, x.detach().numpy()
        return torch.tensor(network.forward(ctx.x))

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        found = ctx.network.backward(ctx.x, upstream[0].contiguous().numpy())
        return None, *(each if each is None else torch.tensor(each.numpy()) for each in found)
