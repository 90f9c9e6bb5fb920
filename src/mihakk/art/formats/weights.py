"""Weights alone, in safetensors or a state dict, for an architecture that is given by name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from mihakk.art.formats.loaded import Loaded, completed, opening, wrapped
from mihakk.errors import InputError

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")


def load(path: Path, architecture: str, size: tuple[int, int] | None) -> Loaded:
    with opening(f"{path} as plain weights", "timm"):
        is_safe = path.suffix.lower() == ".safetensors"
        stored: Any = (
            safetensors.torch.load_file(path)
            if is_safe
            else torch.load(path, "cpu", weights_only=True)
        )
        key = next((key for key in _CHECKPOINT_KEYS if isinstance(stored.get(key), Mapping)), None)
        saved = stored[key] if key else stored
        # DataParallel and torch.compile each put a prefix on every name.
        names = {name.removeprefix("module.").removeprefix("_orig_mod."): name for name in saved}
        network = _fitted(architecture, {ours: saved[name] for ours, name in names.items()}, size)

    def write(copy: Any, folder: Path) -> None:
        new = {
            names[n]: v.to(saved[names[n]])
            for n, v in copy.model.state_dict().items()
            if n in names
        }
        if is_safe:
            save_weights(new, folder / path.name)
        else:
            torch.save({**stored, key: new} if key else new, folder / path.name)

    first = next(weight for weight in network.parameters() if weight.ndim == 4)
    return Loaded(wrapped(network, completed((first.shape[1], None, None), size)), write, path.name)


def save_weights(weights: Mapping[str, Tensor], path: Path) -> None:
    """Copied, as safetensors refuses tied or strided tensors."""
    safetensors.torch.save_file({k: v.cpu().contiguous().clone() for k, v in weights.items()}, path)


def _fitted(
    architecture: str, weights: dict[str, Tensor], size: tuple[int, int] | None
) -> nn.Module:
    """Both libraries have a resnet18, and more. The weights' names show which one is meant."""
    problem = "neither timm nor torchvision has that name"
    for build in _builders(architecture, size):
        with torch.device("meta"):
            layers = [name for name, v in build(2).state_dict().items() if v.shape[:1] == (2,)]
        network = build(len(weights[layers[-1]]) if layers[-1] in weights else 2)
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            problem = " ".join(str(error).split("\n")[1].split())[:300]
        else:
            return network
    raise InputError(f"The weights do not fit --architecture {architecture}: {problem}")


def _builders(architecture: str, size: tuple[int, int] | None) -> Iterator[Any]:
    import timm
    from torchvision import models

    if timm.is_model(architecture) and ":" not in architecture:
        is_fixed = size and timm.get_pretrained_cfg_value(architecture, "fixed_input_size")
        sized = {"img_size": size} if is_fixed else {}
        yield lambda classes: timm.create_model(architecture, num_classes=classes, **sized)
    if architecture in models.list_models(models):
        yield lambda classes: models.get_model(architecture, num_classes=classes)
