"""A Hugging Face classifier that scores texts in batches of like length."""

import copy
from array import array
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache

from mihakk.arabic.words import Span
from mihakk.data.pairs import TextInput
from mihakk.victims.cpu_kernels import OneDnnKernels

# Tokens in a batch: a CPU is fastest while the activations fit its cache.
_BATCH_TOKENS = {"cpu": 1024}
_ACCELERATOR_BATCH_TOKENS = 32768
_WINDOW_IF_UNLIMITED = 8192
_REMEMBERED_ANSWERS = 2**15
# A word cut in two may get other tokens, and WordPiece reads words of up to 100 letters.
_TOKENS_NEAR_A_CUT = 100


def window_of(model: Any, tokenizer: Any) -> int:
    """The most tokens that the model reads."""
    positions = getattr(model.config, "max_position_embeddings", None) or -1
    # RoBERTa's family numbers its positions from after the padding token's.
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1)
    limits = [tokenizer.model_max_length, positions - padding - 1]
    return int(min((limit for limit in limits if 0 < limit < 1e9), default=_WINDOW_IF_UNLIMITED))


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


def may_pad(model: Any, tokenizer: Any) -> bool:
    """Tried out, as a decoder finds a row's end by its padding and some models ignore the mask.

    Padding on the left would shift the positions. The model must be in evaluation mode.
    """
    pads = getattr(model.config, "pad_token_id", None), tokenizer.pad_token_id
    if None in pads or tokenizer.padding_side != "right":
        return False
    window = window_of(model, tokenizer)
    encoded = tokenizer(["هذا نص قصير"], truncation=True, max_length=window)
    width = min(len(encoded.input_ids[0]), window - 1)
    encoded = {name: [rows[0][:width]] for name, rows in encoded.items()}
    with torch.no_grad():
        plain, wide = (
            model(**padded(model, tokenizer, encoded, [0], size)).logits
            for size in (width, min(width + 8, window))
        )
    return torch.allclose(plain, wide, atol=torch.finfo(plain.dtype).eps ** 0.5)


def padded(
    model: Any, tokenizer: Any, encoded: Any, rows: Sequence[int], width: int
) -> dict[str, torch.Tensor]:
    inputs = {}
    for name, values in encoded.items():
        filler = tokenizer.pad_token_id if name == "input_ids" else 0
        table = np.full((len(rows), width), filler or 0, dtype=np.int64)
        for line, row in zip(table, rows, strict=True):
            line[: len(values[row])] = values[row]
        inputs[name] = torch.from_numpy(table).to(model.device)
    return inputs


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
        self._answers: LRUCache[bytes, tuple[Any, bool]] = LRUCache(_REMEMBERED_ANSWERS)

    def logits(self, texts: Sequence[TextInput], exact: bool = True) -> torch.Tensor:
        window = window_of(self.model, self.tokenizer)
        texts = [self._shortened(text, window) for text in texts]
        encoded = self.tokenizer(texts, truncation=True, max_length=window)
        exact = exact or not self.bf16
        # Many misspellings reach the model as the same tokens, and must get the very same answer.
        keys = [blake2b(array("I", ids), digest_size=16).digest() for ids in encoded.input_ids]
        known = {key: self._answers.get(key) for key in keys}
        logits = {key: old[0] for key, old in known.items() if old and old[1] >= exact}
        row_of = {key: row for row, key in enumerate(keys) if key not in logits}
        lengths = {row: len(encoded.input_ids[row]) for row in row_of.values()}
        model = self.model if exact else self._half_precision
        batches = list(self._batches(lengths))
        kernels = OneDnnKernels(len(batches) > 2) if model.device.type == "cpu" else nullcontext()
        for rows in batches:
            inputs = padded(model, self.tokenizer, encoded, rows, len(encoded.input_ids[rows[-1]]))
            with torch.no_grad(), kernels:
                output = model(**inputs).logits
            for row, scores in zip(rows, output.float().cpu().numpy(), strict=True):
                logits[keys[row]] = scores
                self._answers[keys[row]] = scores, exact
        self.tokens_scored += sum(lengths.values())
        return torch.from_numpy(np.stack([logits[key] for key in keys]))

    def forget(self) -> None:
        self._answers.clear()

    def _shortened(self, text: TextInput, window: int) -> TextInput:
        """Cut well past the window, as a tokenizer works through all that it then throws away."""
        enough = window + _TOKENS_NEAR_A_CUT
        size = 5 * enough
        while isinstance(text, str) and len(text) > 3 * size:
            part = text[-size:] if self.tokenizer.truncation_side == "left" else text[:size]
            if len(self.tokenizer.encode(part, verbose=False)) >= enough:
                return part
            size *= 2
        return text

    @cached_property
    def _may_pad(self) -> bool:
        return may_pad(self.model, self.tokenizer)

    @cached_property
    def _half_precision(self) -> Any:
        return copy.deepcopy(self.model).to(torch.bfloat16)

    def _batches(self, lengths: dict[int, int]) -> Iterator[list[int]]:
        room = _BATCH_TOKENS.get(self.model.device.type, _ACCELERATOR_BATCH_TOKENS)
        if getattr(self.model.config, "pad_token_id", None) is None:
            room = 1  # decoders refuse any batch without one
        pads = len(lengths) > 1 and self._may_pad
        batch: list[int] = []
        for row in sorted(lengths, key=lengths.__getitem__):
            is_full = (len(batch) + 1) * lengths[row] > room or len(batch) == self.batch_size
            if batch and (is_full or (not pads and lengths[row] != lengths[batch[0]])):
                yield batch
                batch = []
            batch.append(row)
        if batch:
            yield batch
