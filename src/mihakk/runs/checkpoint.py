"""Keeps the costly steps of a long run on disk, so that a run that was stopped goes on from there.

A step is filed under a hash of all that it depends on, the model's answers included, so one from
another model or other images is never picked up.
"""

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

from mihakk.runs.provenance import digest_of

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
    key = digest_of([version("mihakk"), name, *(each.contiguous().numpy() for each in depends_on)])
    for (content,) in store.execute("SELECT arrays FROM steps WHERE key = ?", [key]):
        return [torch.from_numpy(array) for array in np.load(io.BytesIO(content)).values()]
    results, file = step(), io.BytesIO()
    np.savez(file, *(tensor.numpy() for tensor in results))
    store.execute("REPLACE INTO steps VALUES (?, ?)", [key, file.getvalue()])
    return results
