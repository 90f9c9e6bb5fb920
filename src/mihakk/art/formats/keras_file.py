"""A Keras 3 .keras file."""

import os
from pathlib import Path

import numpy as np
from art.estimators.classification import TensorFlowV2Classifier

from mihakk.art.formats.loaded import Loaded, completed, opening


def load(path: Path, size: tuple[int, int] | None) -> Loaded:
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's keras.json says
    with opening(f"{path} safely", "tensorflow"):
        import keras

        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        shape, outputs = completed(model.input_shape[1:], size), int(model.output_shape[-1])
    rescales = any(
        isinstance(layer, keras.layers.Rescaling) and np.max(layer.scale) < 0.01
        for layer in model._flatten_layers()
    )
    clip_values = (0, 255) if rescales else None
    classifier = TensorFlowV2Classifier(model, max(2, outputs), shape, clip_values=clip_values)
    name = f"{path.stem}.keras"
    return Loaded(classifier, lambda copy, folder: copy.model.save(folder / name), name)
