"""TensorFlow 2 and Keras estimators. Imported only when one is used."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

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
