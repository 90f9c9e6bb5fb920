"""A classifier exported to ONNX, with as much of a Hugging Face model's face as we use."""

from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import torch

from mihakk.errors import InputError


class OnnxModel:
    device, base_model = torch.device("cpu"), None

    def __init__(self, path: Path, config: Any) -> None:
        if not find_spec("onnxruntime"):
            raise InputError(f"{path} is an ONNX model, which needs mihakk[onnx].")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs, output = self._session.get_inputs(), self._session.get_outputs()[0]
        if (
            len(output.shape) != 2
            or (_fixed(output.shape[1]) or config.num_labels) != config.num_labels
        ):
            raise InputError(f"{path} gives {output.shape}, not a score for each class of a text.")
        self._path, self._output, self.config = path, output.name, config
        self._rows, self._width = map(_fixed, self._inputs[0].shape)
        config.max_position_embeddings = self._width or getattr(
            config, "max_position_embeddings", None
        )
        # A quantised graph scales by its whole batch, so a text's scores would hang on the others.
        if b"DynamicQuantize" in path.read_bytes():
            self._rows, config.pad_token_id = 1, None

    def __call__(self, **encoded: torch.Tensor) -> Any:
        ids = encoded["input_ids"].numpy()
        size = self._rows or len(ids)
        padding = (0, -len(ids) % size), (0, max(0, self._width - ids.shape[1]))
        feeds = {}
        for each in self._inputs:
            filler = (self.config.pad_token_id or 0) * (each.name == "input_ids")
            values = np.pad(
                np.asarray(encoded.get(each.name, 0 * ids)), padding, constant_values=filler
            )
            feeds[each.name] = values.astype(np.int32 if "int32" in each.type else np.int64)
        logits = [
            self._session.run([self._output], {k: v[at : at + size] for k, v in feeds.items()})[0]
            for at in range(0, len(ids), size)
        ]
        return SimpleNamespace(logits=torch.from_numpy(np.vstack(logits)[: len(ids)]))

    def eval(self) -> Self:
        return self

    def state_dict(self) -> dict[str, torch.Tensor]:
        """The graph's bytes, and those of the weights that lie beside it."""
        files = [f for f in self._path.parent.iterdir() if f.name.startswith(self._path.name)]
        return {file.name: torch.from_numpy(np.fromfile(file, np.uint8)) for file in files}


def _fixed(size: object) -> int:
    return size if isinstance(size, int) else 0
