"""Keeps the costly steps of a long run on disk, so that a run that was stopped goes on from there.

A step is filed under a hash of all that it depends on, the model's answers included, so one from
another model or other images is never picked up.
"""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_store: ContextVar[sqlite3.Connection | None] = ContextVar("checkpoint", default=None)


@contextmanager
def kept_in(path: Path) -> Iterator[None]:
    """One run at a time may use the file, which is deleted once the run has ended well."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as store:
            store.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            store.execute("CREATE TABLE IF NOT EXISTS steps (key TEXT PRIMARY KEY, arrays BLOB)")
            token = _store.set(store)
            try:
                yield
            finally:
                _store.reset(token)
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the run's progress in {path}: {error}.") from error
    path.unlink(missing_ok=True)


def resumed(
    name: str, depends_on: Sequence[Tensor], step: Callable[[], Sequence[Tensor]]
) -> Sequence[Tensor]:
    store = _store.get()
    if store is None:
        return step()
    digest = hashlib.sha256(f"{version('mihakk')} {name}".encode())
    for tensor in depends_on:
        digest.update(tensor.contiguous().numpy().data)
    key = digest.hexdigest()
    for (content,) in store.execute("SELECT arrays FROM steps WHERE key = ?", [key]):
        return [torch.from_numpy(array) for array in np.load(io.BytesIO(content)).values()]
    results, file = step(), io.BytesIO()
    np.savez(file, *(tensor.numpy() for tensor in results))
    store.execute("REPLACE INTO steps VALUES (?, ?)", [key, file.getvalue()])
    return results
