"""A scan's triggers on disk, for `mihakk unlearn`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from mihakk.backdoor.scanning.result import RecoveredTrigger
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.unlearning_plan import Found
from mihakk.errors import InputError
from mihakk.runs.files import replacing

TRIGGERS = "triggers.safetensors"
_ANY_SOURCE = -1


def save_triggers(path: Path, triggers: Sequence[RecoveredTrigger]) -> None:
    tensors = {
        f"{place}.{part}": values.detach().contiguous().clone()
        for place, trigger in enumerate(triggers)
        for part, values in vars(trigger.stamp).items()
        if values is not None
    }
    labels = [[t.target, _ANY_SOURCE if t.source is None else t.source] for t in triggers]
    with replacing(path, "wb") as file:
        file.write(save(tensors | {"labels": torch.tensor(labels)}))


def load_triggers(path: Path) -> list[Found]:
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    found = []
    for place, (target, source) in enumerate(tensors["labels"].tolist()):
        parts = {k.partition(".")[2]: v for k, v in tensors.items() if k.startswith(f"{place}.")}
        found.append(Found(target, None if source == _ANY_SOURCE else source, Stamp(**parts)))
    return found
