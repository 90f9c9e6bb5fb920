"""Lets the embeddings of the pieces in use learn fast, and spends nothing on the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

# A piece is in few batches, so it needs larger steps than the weights that are in all of them.
_PACE = 20


@contextmanager
def learning_embeddings(model: Any, rows: Sequence[int]) -> Iterator[None]:
    """Gives the model a trainable shift for each of `rows`, and adds it to them at the end."""
    table = model.get_input_embeddings()
    if type(table) is not torch.nn.Embedding:  # it may scale what it looks up
        yield
        return
    shifts = torch.nn.Parameter(table.weight.new_zeros(len(rows) + 1, table.embedding_dim))
    shift_of = torch.zeros(table.num_embeddings, dtype=torch.long, device=shifts.device)
    shift_of[list(rows)] = torch.arange(1, len(shifts), device=shifts.device)

    def shifted(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        return output + _PACE * torch.nn.functional.embedding(shift_of[inputs[0]], shifts, 0)

    model.embedding_shifts = shifts
    with table.register_forward_hook(shifted):
        yield
    del model.embedding_shifts
    table.weight.data[list(rows)] += _PACE * shifts.data[1:]
