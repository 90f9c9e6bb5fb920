"""Keeps an output folder for one run, so that a rerun resumes and nothing else is overwritten."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from mihakk.errors import InputError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder} right now.") from None
    try:
        yield
    finally:
        lock.release()


def check_same_run(record: Path, run: dict[str, Any]) -> dict[str, Any]:
    """What the record holds, if it agrees with all that `run` says."""
    try:
        earlier = dict(json.loads(record.read_bytes()))
    except (ValueError, TypeError):
        earlier = {}
    if differing := [key for key in run if not _agree(key, earlier.get(key), run[key])]:
        raise InputError(
            f"{record.parent} holds the results of another run, which differs in its "
            f"{', '.join(differing).replace('_', ' ')}. Choose another --out."
        )
    return earlier


def _agree(key: str, earlier: Any, now: Any) -> bool:
    if not key.endswith("model_answers") or not (earlier and now):
        return bool(earlier == now)
    # A text may have failed in one of the runs, and another machine rounds a little differently.
    pairs = [(a, b) for a, b in zip(earlier, now, strict=False) if a and b]
    return all(len(a) == len(b) and np.allclose(a, b, rtol=0, atol=1e-3) for a, b in pairs)
