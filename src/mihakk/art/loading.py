"""The model that `mihakk scan` is pointed at. Loading it runs none of its code."""

import inspect
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from art.estimators.classification import HuggingFaceClassifierPyTorch, TensorFlowV2Classifier
from PIL import Image

from mihakk.art.bridge import require_gradients
from mihakk.art.settings import twin
from mihakk.data.image_set import MOST_BYTES
from mihakk.errors import InputError, blamed_on_model
from mihakk.user_code import load_python_object, names_python_object

_OWN_CODE = (
    "If you trust it, load it in a file of your own, wrap it in an ART classifier, and pass "
    "--model file.py:name. For example:\n"
    "    classifier = PyTorchClassifier(net, nn.CrossEntropyLoss(), (3, 32, 32), 10, "
    "clip_values=(0, 1))"
)
_WEIGHT_FILES = {".pt", ".pth", ".pkl", ".pickle", ".joblib", ".ckpt", ".bin", ".h5", ".hdf5"}


@dataclass
class Loaded:
    classifier: Any
    label_numbers: dict[str, int] = field(default_factory=dict)
    label_names: dict[int, str] = field(default_factory=dict)
    processor: Callable[[Image.Image], np.ndarray] | None = None
    processor_settings: str = ""


def load_model(spec: Any, picture_size: tuple[int, int] = (256, 256)) -> Loaded:
    """`picture_size`, a width and a height, settles the shape where a processor does not."""
    if not isinstance(spec, str | os.PathLike):
        require_gradients(spec)
        return Loaded(twin(spec))  # its range may be set, and the caller's must stay
    spec = str(spec)
    if names_python_object(spec):
        with blamed_on_model(f"as {spec} was loaded"):
            found = load_python_object(spec)
            # A function may build the classifier, so that importing the file stays cheap.
            classifier = found() if inspect.isfunction(found) else found
        require_gradients(classifier)
        return Loaded(classifier)
    path = Path(spec).expanduser()
    suffix = path.suffix.lower()
    if suffix in _WEIGHT_FILES | {".keras"} and not path.exists():
        raise InputError(f"There is no file {spec}.")
    if suffix == ".keras" and zipfile.is_zipfile(path):
        return _keras(path)
    if path.is_file():
        raise InputError(
            f"{spec} is not a Hugging Face folder or a Keras 3 .keras file. Pickled and .h5 models "
            f"can run code as they load, so they are not opened. {_OWN_CODE}"
        )
    return _hugging_face(str(path) if path.exists() else spec, picture_size)


def _keras(path: Path) -> Loaded:
    with blamed_on_model(f"as {path} was opened"), zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MOST_BYTES + path.stat().st_size:
        raise InputError(f"{path} grows by more than the limit of 4,096 MB when unpacked.")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's keras.json says
    try:
        import keras
    except ImportError as error:
        raise InputError("A .keras model needs: pip install 'mihakk[tensorflow]'") from error
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        shape, outputs = model.input_shape[1:], int(model.output_shape[-1])
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:300]
        raise InputError(f"Cannot load {path} safely: {cause}\n{_OWN_CODE}") from error
    rescales = any(
        isinstance(layer, keras.layers.Rescaling) and np.max(layer.scale) < 0.01
        for layer in model._flatten_layers()
    )
    clip_values = (0, 255) if rescales else None
    return Loaded(TensorFlowV2Classifier(model, max(2, outputs), shape, clip_values=clip_values))


def _hugging_face(name: str, picture_size: tuple[int, int]) -> Loaded:
    from transformers import AutoImageProcessor, AutoModelForImageClassification, __version__

    pillow = {"use_fast": False} if __version__.startswith("4.") else {"backend": "pil"}
    try:
        model, loading = AutoModelForImageClassification.from_pretrained(
            name,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            attn_implementation="eager",  # a config may otherwise name a kernel to download
            output_loading_info=True,
        )
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False, **pillow)
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:300]
        raise InputError(
            f"Cannot load {name} as a Hugging Face image classifier with its image processor: "
            f"{cause}\n{_OWN_CODE}"
        ) from error
    # Tables of positions are not learned, and transformers 5 no longer saves them.
    learned = {key for key, value in model.state_dict().items() if value.is_floating_point()}
    if missing := learned & set(loading["missing_keys"]):
        raise InputError(
            f"{name} is not a trained classifier: it lacks {', '.join(sorted(missing)[:3])}."
        )
    mode = "L" if getattr(model.config, "num_channels", 3) == 1 else "RGB"

    def process(picture: Image.Image) -> np.ndarray:
        pixels = np.atleast_3d(np.asarray(picture.convert(mode)))
        batch = processor(pixels, input_data_format="channels_last", return_tensors="np")
        return batch["pixel_values"][0].astype(np.float32)

    with blamed_on_model("on a blank image from its own processor"):
        black, white = (process(Image.new("L", picture_size, shade)) for shade in (0, 255))
        classifier = HuggingFaceClassifierPyTorch(
            model,
            torch.nn.CrossEntropyLoss(),
            black.shape,
            max(2, model.config.num_labels),
            clip_values=(black.min((1, 2), keepdims=True), white.max((1, 2), keepdims=True)),
        )
    names = {n: name for n, name in model.config.id2label.items() if name != f"LABEL_{n}"}
    synonyms = {word.strip(): n for n, name in names.items() for word in name.split(",")}
    numbers = synonyms | {name: n for n, name in names.items()}
    return Loaded(classifier, numbers, names, process, processor.to_json_string())
