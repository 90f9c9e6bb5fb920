"""Keeps the costly steps of a long run on disk, so that a run that was stopped goes on from there.

A step is filed under a hash of all that it depends on, the model's answers included, so one from
another model or other images is never picked up.
"""

import io
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mihakk.runs.provenance import digest_of

_SECONDS_BETWEEN_SAVES = 60
_LARGEST_VALUE = 10**9  # that SQLite holds
_store: ContextVar[sqlite3.Connection | None] = ContextVar("checkpoint", default=None)


@contextmanager
def kept_in(path: Path) -> Iterator[None]:
    """The file is deleted once the run has ended well, or if it failed before its first step."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as store:
            store.execute("PRAGMA locking_mode = EXCLUSIVE")
            store.execute("CREATE TABLE IF NOT EXISTS steps (key TEXT PRIMARY KEY, arrays BLOB)")
            token, is_spent = _store.set(store), False
            try:
                yield
                is_spent = True
            finally:
                _store.reset(token)
                if is_spent or not store.execute("SELECT 1 FROM steps").fetchone():
                    store.close()
                    path.unlink()
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the run's progress in {path}: {error}.") from error


def resumed(
    name: str, depends_on: Sequence[Tensor], step: Callable[[], Sequence[Tensor]]
) -> Sequence[Tensor]:
    store = _store.get()
    if store is None:
        return step()
    key = _key(name, depends_on)
    for (content,) in store.execute("SELECT arrays FROM steps WHERE key = ?", [key]):
        return [torch.from_numpy(array) for array in np.load(io.BytesIO(content)).values()]
    results, file = step(), io.BytesIO()
    np.savez(file, *(tensor.numpy() for tensor in results))
    store.execute("REPLACE INTO steps VALUES (?, ?)", [key, file.getvalue()])
    return results


def training(
    name: str, depends_on: Sequence[Tensor], steps: Iterable[Any], parts: Sequence[Any]
) -> Iterator[int]:
    """The steps that are left, by number. `parts` have state dicts, which are kept now and then."""
    store, key, done, saved_at = _store.get(), _key(name, depends_on), 0, time.monotonic()
    for (content,) in (
        store.execute("SELECT arrays FROM steps WHERE key = ?", [key]) if store else ()
    ):
        done, *states = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def save(count: int) -> None:
        torch.save([count, *(part.state_dict() for part in parts)], file := io.BytesIO())
        if store and file.tell() < _LARGEST_VALUE:
            store.execute("REPLACE INTO steps VALUES (?, ?)", [key, file.getvalue()])

    step = -1
    for step, _ in enumerate(steps):
        if step >= done:
            yield step
            if store and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save(step + 1)
                saved_at = time.monotonic()
    if store and step >= done:
        save(step + 1)


def _key(name: str, depends_on: Sequence[Tensor]) -> str:
    return digest_of([version("mihakk"), name, *(each.contiguous().numpy() for each in depends_on)])
