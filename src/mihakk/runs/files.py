"""Where files go, and writing one so that a kill or a full disk never leaves half of it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


def opened(path: Path, mode: str) -> IO[Any]:
    if "b" in mode:
        return path.open(mode)
    # A lone surrogate comes out as its JSON escape.
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with opened(partial, mode) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_json(content: Any) -> str:
    """Users' settings may be NumPy's numbers."""
    return json.dumps(content, ensure_ascii=False, indent=1, default=lambda value: value.tolist())


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(as_json(content) + "\n")


def cache_folder() -> Path:
    """Where the recipes and benchmarks keep trained models."""
    return Path(os.environ.get("MIHAKK_CACHE", Path.home() / ".cache" / "mihakk"))
