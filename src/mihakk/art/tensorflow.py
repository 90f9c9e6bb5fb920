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
        self._forward = tensorflow_logits(classifier)[0]

        @tf.function(reduce_retracing=True, autograph=False)
        def backward(x: Any, upstream: Any) -> Any:
            with tf.GradientTape() as tape:
                logits = _logits(classifier, x)
            return tape.gradient(logits, self._variables, upstream)

        self._backward = backward

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        self.store()
        logits = torch.tensor(self._forward(x.numpy()), requires_grad=True)
        logits.register_hook(lambda upstream: self._accumulate(x, upstream))
        return logits

    def store(self) -> None:
        for variable, parameter in zip(self._variables, self.parameters, strict=True):
            variable.assign(parameter.detach().numpy())

    def _accumulate(self, x: torch.Tensor, upstream: torch.Tensor) -> None:
        gradients = self._backward(x.numpy(), upstream.contiguous().numpy())
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if gradient is not None:
                step = torch.tensor(tf.convert_to_tensor(gradient).numpy())
                parameter.grad = step if parameter.grad is None else parameter.grad + step
