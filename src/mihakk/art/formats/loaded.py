"""What opening a model gives, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from PIL import Image

from mihakk.errors import InputError, blamed_on_model

OWN_CODE = (
    "If you trust it, load it in a file of your own, wrap it in an ART classifier, and pass "
    "--model file.py:name. For example:\n"
    "    classifier = PyTorchClassifier(net, nn.CrossEntropyLoss(), (3, 32, 32), 10, "
    "clip_values=(0, 1))"
)

Processor = Callable[[Image.Image], np.ndarray]


@dataclass
class Loaded:
    """`write` saves a retrained copy of `classifier` in a folder, as `file_name` if it is a file.

    `reopened` turns that path into what `load_model` takes.
    """

    classifier: Any
    write: Callable[[Any, Path], object]
    file_name: str = ""
    reopened: Callable[[Path], Any] = lambda path: path
    label_numbers: dict[str, int] = field(default_factory=dict)
    label_names: dict[int, str] = field(default_factory=dict)
    processor: Processor | None = None
    processor_settings: str = ""
    deployed: Callable[[np.ndarray], np.ndarray] | None = None  # where `classifier` is a conversion

    def name_labels(self, names: dict[int, str]) -> None:
        """ImageNet's names are lists of synonyms."""
        synonyms = {word.strip(): n for n, name in names.items() for word in name.split(",")}
        self.label_names, self.label_numbers = names, synonyms | {v: n for n, v in names.items()}


@contextmanager
def opening(what: object, extra: str = "") -> Iterator[None]:
    """Each library fails in ways of its own. `extra` installs the one that is imported inside."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        if extra and isinstance(error, ModuleNotFoundError):
            raise InputError(f"To open {what}, run: pip install 'mihakk[{extra}]'") from error
        cause = str(error).strip().split("\n")[0][:300]
        raise InputError(f"Cannot load {what}: {cause}\n{OWN_CODE}") from error


def wrapped(network: torch.nn.Module, shape: Sequence[int], clip_values: Any = None) -> Any:
    with blamed_on_model(f"on a blank image of shape {tuple(shape)}"), torch.no_grad():
        classes = network.eval()(torch.zeros(2, *shape)).reshape(2, -1).shape[1]
    loss = torch.nn.CrossEntropyLoss()
    return PyTorchClassifier(network, loss, tuple(shape), max(2, classes), clip_values=clip_values)


def shape_and_range(process: Processor, size: tuple[int, int]) -> tuple[tuple[int, ...], Any]:
    """What a processor makes of a picture of this height and width, and of black and white."""
    with blamed_on_model("on a blank image from its own processor"):
        black, white = (process(Image.new("L", size[::-1], shade)) for shade in (0, 255))
    return black.shape, (black.min((1, 2), keepdims=True), white.max((1, 2), keepdims=True))


def completed(shape: Sequence[int | None], size: tuple[int, int] | None) -> tuple[int, ...]:
    """One image's shape, with `size` for a height and width that the file leaves open."""
    sides = [] if all(shape) else list(size or ())
    if len(shape) not in (2, 3):
        raise InputError(f"The model's input has the shape {tuple(shape)}, which is no image's.")
    if len(sides) != list(shape).count(None):
        raise InputError("The file does not say what size of image it takes. Give --input-size.")
    return tuple(side or sides.pop(0) for side in shape)
