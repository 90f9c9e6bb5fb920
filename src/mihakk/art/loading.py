"""The model that a command is pointed at. Loading it runs none of its code."""

import inspect
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from art.estimators.classification import PyTorchClassifier
from safetensors.torch import load_file

from mihakk.art.bridge import require_classifier
from mihakk.art.formats import hugging_face, keras_file, onnx_file, timm_model, weights
from mihakk.art.formats.loaded import OWN_CODE, Loaded, opening
from mihakk.art.pytorch import pytorch_copy
from mihakk.art.settings import twin
from mihakk.data.image_set import MOST_BYTES
from mihakk.errors import InputError, blamed_on_model
from mihakk.user_code import load_python_object, names_python_object

_WEIGHTS = {".safetensors", ".pt", ".pth", ".ckpt", ".bin"}
_FILES = {*_WEIGHTS, ".keras", ".onnx", ".pt2", ".pkl", ".pickle", ".joblib", ".h5", ".hdf5"}


def load_model(
    spec: Any,
    picture_size: tuple[int, int] = (256, 256),
    architecture: str | None = None,
    input_size: tuple[int, int] | None = None,
) -> Loaded:
    """Sizes are a height and a width. A picture's settles the shape where a processor does not."""
    loaded = _opened(spec, input_size or picture_size, architecture, input_size)
    shape = tuple(loaded.classifier.input_shape)
    if input_size and input_size not in (shape[:2], shape[-2:]):
        raise InputError(f"The model takes images of shape {shape}, so leave out --input-size.")
    return loaded


def _opened(
    spec: Any, picture_size: tuple[int, int], architecture: str | None, size: tuple[int, int] | None
) -> Loaded:
    path = Path(spec if isinstance(spec, str | os.PathLike) else "").expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in _FILES and not path.exists():
        raise InputError(f"There is no file {spec}.")
    if path.is_file() and zipfile.is_zipfile(path):
        _refuse_a_bomb(path)
    if architecture:
        if not path.is_file() or suffix in _FILES - _WEIGHTS:
            raise InputError("--architecture is for a file that holds weights alone.")
        return weights.load(path, architecture, size)
    if not isinstance(spec, str | os.PathLike):
        return _own(twin(require_classifier(spec)))  # its range may be set, and the caller's stays
    if names_python_object(spec := str(spec)):
        with blamed_on_model(f"as {spec} was loaded"):
            found = load_python_object(spec)
            # A function may build the classifier, so that importing the file stays cheap.
            return _own(require_classifier(found() if inspect.isfunction(found) else found))
    if suffix == ".keras" and zipfile.is_zipfile(path):
        return keras_file.load(path, size)
    if suffix == ".onnx":
        return onnx_file.load(path, size, picture_size)
    if suffix == ".pt2":
        from mihakk.art.formats import exported  # PyTorch's tables for it take a second to import

        return exported.load(path, size)
    if path.is_file():
        hint = "If it holds weights alone, give --architecture and --input-size. "
        raise InputError(
            f"{spec} is not a Hugging Face folder, or a .keras, .onnx or .pt2 file. "
            f"{hint * (suffix in _WEIGHTS)}Pickled and .h5 models can run code as they load, so "
            f"they are not opened. {OWN_CODE}"
        )
    name = str(path) if path.exists() else spec
    if "architecture" in (config := _config(name)):
        return timm_model.load(name, config, size)
    return hugging_face.load(name, picture_size)


def _config(name: str) -> dict[str, Any]:
    from transformers.utils import cached_file

    with opening(f"{name} as a Hugging Face image classifier"):
        return dict(json.loads(Path(cached_file(name, "config.json")).read_bytes()))


def _refuse_a_bomb(path: Path) -> None:
    with blamed_on_model(f"as {path} was opened"), zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MOST_BYTES + path.stat().st_size:
        raise InputError(f"{path} grows by more than the limit of 4,096 MB when unpacked.")


def _own(classifier: Any) -> Loaded:
    """The user's code builds it, so a copy is saved as weights for that code to load."""
    is_torch = isinstance(classifier, PyTorchClassifier)
    name = "model.safetensors" if is_torch else "model.weights.h5"

    def write(copy: Any, folder: Path) -> None:
        if is_torch:
            weights.save_weights(copy.model.state_dict(), folder / name)
        else:
            copy.model.save_weights(folder / name)

    def reopened(path: Path) -> Any:
        if is_torch:
            (copy := pytorch_copy(classifier)).model.load_state_dict(load_file(path))
        else:
            from mihakk.art.tensorflow import tensorflow_copy

            (copy := tensorflow_copy(classifier)).model.load_weights(path)
        return copy

    return Loaded(classifier, write, name, reopened)
