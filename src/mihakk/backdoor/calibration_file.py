"""A calibration on disk: plain arrays in an .npz, tied to the model by its answers."""

import zipfile
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mihakk.backdoor import signals
from mihakk.backdoor.calibration import INPUTS, MISTAKES, Calibration
from mihakk.backdoor.conformal import Reference
from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Model
from mihakk.backdoor.pixels import Pixels
from mihakk.backdoor.signals import Baseline
from mihakk.errors import InputError
from mihakk.runs.files import replacing

FORMAT_VERSION = 3
_MOST_BYTES = 2**32  # room for the twin of a model with 900 million weights
_ALWAYS_STORED = {"signals", "input_shape", "channels_first", "low", "high", "range_declared"}
_ALWAYS_STORED |= {"host_images", "host_labels", "host_rows", "fingerprint", "calibration_version"}


def save(path: Path, calibration: Calibration, pixels: Pixels) -> None:
    """Replaces an older calibration, but no other file."""
    if path.exists():
        read(path)
    hosts = calibration.hosts
    arrays: dict[str, Any] = {
        "calibration_version": FORMAT_VERSION,
        "signals": calibration.names,
        "input_shape": pixels.input_shape,
        "channels_first": pixels.channels_first,
        "low": pixels.low,
        "high": pixels.high,
        "range_declared": pixels.declared,
        "host_images": hosts.images.numpy(),
        "host_labels": hosts.labels.numpy(),
        "host_rows": hosts.rows.numpy(),
        "hosts_per_step": hosts.per_step,
        "fingerprint": calibration.fingerprint,
    }
    if calibration.model.has_gradients:
        arrays["carries"] = calibration.carry_reference().values
    if baseline := calibration.baseline:
        lists = {"layer": baseline.layers, "twin": baseline.twin.weights if baseline.twin else []}
        arrays |= {"layer_labels": baseline.labels.numpy(), "limits": baseline.limits.numpy()}
        for name, tensors in lists.items():
            arrays |= {f"{name}{place}": each.numpy() for place, each in enumerate(tensors)}
    for kind, reference in calibration.references.items():
        arrays[kind] = reference.values
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, "wb") as file:
        np.savez_compressed(file, **arrays)


def read(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise InputError(f"There is no calibration file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                raise ValueError("it is too large")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
    except Exception as error:
        raise InputError(f"{path} is not a calibration file: {error}.") from error
    newer = arrays.get("calibration_version", 0) > FORMAT_VERSION
    if newer or not set(arrays.get("signals", ())) <= signals.MEANINGS.keys():
        raise InputError(f"{path} was saved by a newer mihakk. Upgrade, or calibrate again.")
    if not arrays.keys() >= _ALWAYS_STORED:
        raise InputError(f"{path} is not a calibration file: it holds other arrays.")
    return arrays


def stored_pixels(arrays: dict[str, np.ndarray]) -> Pixels:
    shape, first = tuple(arrays["input_shape"].tolist()), bool(arrays["channels_first"])
    return Pixels(shape, first, arrays["low"], arrays["high"], bool(arrays["range_declared"]))


def restore(arrays: dict[str, np.ndarray], model: Model) -> Calibration:
    images, labels, rows = (
        torch.from_numpy(arrays[f"host_{k}"]) for k in ("images", "labels", "rows")
    )
    hosts = Hosts(images, labels, rows, int(arrays.get("hosts_per_step", 4)))  # 4 in version 1
    references = {kind: Reference(arrays[kind]) for kind in (MISTAKES, INPUTS) if kind in arrays}
    names = tuple(arrays["signals"].tolist())
    calibration = Calibration(model, hosts, arrays["fingerprint"], None, names, references)
    if not calibration.still_fits():
        raise InputError(
            "This calibration was made for a different model, or for other preprocessing: "
            "the answers on its stored images do not match. Calibrate again."
        )
    calibration.baseline = _baseline(arrays, model) if "limits" in arrays else None
    calibration.carries = Reference(arrays["carries"]) if "carries" in arrays else None
    return calibration


def _baseline(arrays: dict[str, np.ndarray], model: Model) -> Baseline:
    def numbered(name: str) -> list[torch.Tensor]:
        keys = takewhile(arrays.__contains__, (f"{name}{place}" for place in count()))
        return [torch.from_numpy(arrays[key]) for key in keys]

    layers, weights = numbered("layer"), numbered("twin")
    twin = model.copy() if weights else None
    built = [*model.layers(torch.full((1, *model.shape), 0.5))[1], *(twin.weights if twin else [])]
    if [each.shape[1:] for each in built] != [each.shape[1:] for each in layers + weights]:
        raise InputError(
            "This calibration was made for a model that answers the same but is built "
            "differently, as in another framework. Calibrate again."
        )
    if twin:
        twin.load(weights)
    labels, limits = (torch.from_numpy(arrays[key]) for key in ("layer_labels", "limits"))
    return Baseline(model, layers, labels, limits, twin)
