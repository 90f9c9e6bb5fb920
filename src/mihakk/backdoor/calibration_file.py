"""A calibration on disk: plain arrays in an .npz, tied to the model by its answers."""

import zipfile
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
from mihakk.errors import InputError
from mihakk.runs.files import replacing

FORMAT_VERSION = 2
_MOST_BYTES = 2**29  # twice the most that hosts take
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
    return calibration
