"""A Hugging Face classifier that scores texts in batches of like length."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch

from mihakk.arabic.words import Span
from mihakk.attack.cpu_kernels import OneDnnKernels

TextInput = str | tuple[str, ...]

# Tokens in a batch: a CPU is fastest while the activations fit its cache.
_BATCH_TOKENS = {"cpu": 1024}
_ACCELERATOR_BATCH_TOKENS = 32768
_USUAL_WINDOW = 512


def window_of(model: Any, tokenizer: Any) -> int:
    """The most tokens that the model reads."""
    stated = tokenizer.model_max_length
    window = stated if stated < 1e9 else _USUAL_WINDOW
    positions = getattr(model.config, "max_position_embeddings", None) or window
    # RoBERTa's family numbers its positions from after the padding token's.
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1)
    return int(min(window, positions - padding - 1 if positions > 0 else window))


def visible_span(model: Any, tokenizer: Any, text: str) -> Span:
    """The part of a text that falls within the model's window."""
    if not tokenizer.is_fast:
        return 0, len(text)
    room = window_of(model, tokenizer) - tokenizer.num_special_tokens_to_add()
    offsets = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    ).offset_mapping
    if len(offsets) <= room:
        return 0, len(text)
    if tokenizer.truncation_side == "left":
        return offsets[-room][0], len(text)
    return 0, offsets[room - 1][1]


class Transformer:
    """With `bf16`, inexact queries go to a half-precision copy. The model itself is untouched."""

    def __init__(
        self, model: Any, tokenizer: Any, bf16: bool = False, batch_size: int | None = None
    ) -> None:
        self.batch_size = batch_size
        self.model = model
        self.tokenizer = tokenizer
        self.bf16 = bf16
        self.tokens_scored = 0

    def logits(self, texts: Sequence[TextInput], exact: bool = True) -> torch.Tensor:
        window = window_of(self.model, self.tokenizer)
        encoded = self.tokenizer(list(texts), truncation=True, max_length=window)
        # Many misspellings reach the model as the same tokens.
        first_row: dict[tuple[int, ...], int] = {}
        twins = [
            first_row.setdefault(tuple(tokens), row) for row, tokens in enumerate(encoded.input_ids)
        ]
        model = self.model if exact or not self.bf16 else self._half_precision
        logits: dict[int, torch.Tensor] = {}
        batches = list(self._batches({row: len(tokens) for tokens, row in first_row.items()}))
        kernels = OneDnnKernels(len(batches) > 2) if model.device.type == "cpu" else nullcontext()
        for rows in batches:
            inputs = self._padded(encoded, rows)
            with torch.no_grad(), kernels:
                output = model(**inputs).logits
            logits.update(zip(rows, output.float().cpu(), strict=True))
        self.tokens_scored += sum(map(len, first_row))
        return torch.stack([logits[row] for row in twins])

    @cached_property
    def _half_precision(self) -> Any:
        return copy.deepcopy(self.model).to(torch.bfloat16)

    def _batches(self, lengths: dict[int, int]) -> Iterator[list[int]]:
        room = _BATCH_TOKENS.get(self.model.device.type, _ACCELERATOR_BATCH_TOKENS)
        if getattr(self.model.config, "pad_token_id", None) is None:
            room = 1  # decoders find each row's end by its padding, and refuse batches without
        # Padding on the left would shift the positions, and so the answer.
        may_pad = self.tokenizer.pad_token_id is not None and self.tokenizer.padding_side == "right"
        batch: list[int] = []
        for row in sorted(lengths, key=lengths.__getitem__):
            is_full = (len(batch) + 1) * lengths[row] > room or len(batch) == self.batch_size
            if batch and (is_full or (not may_pad and lengths[row] != lengths[batch[0]])):
                yield batch
                batch = []
            batch.append(row)
        yield batch

    def _padded(self, encoded: Any, rows: list[int]) -> dict[str, torch.Tensor]:
        width = len(encoded.input_ids[rows[-1]])
        inputs = {}
        for name, values in encoded.items():
            filler = self.tokenizer.pad_token_id if name == "input_ids" else 0
            array = np.full((len(rows), width), filler or 0, dtype=np.int64)
            for line, row in zip(array, rows, strict=True):
                line[: len(values[row])] = values[row]
            inputs[name] = torch.from_numpy(array).to(self.model.device)
        return inputs
