"""An audit's folder: results are added as they come, and a killed run carries on."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from filelock import FileLock, Timeout

from mihakk.attack.results import Result
from mihakk.errors import InputError

FORMAT_VERSION = 1

_OUTPUTS = ("results.jsonl", "summary.json", "report.html")
_ANSWER_KEYS = ("model_answers", "transfer_model_answers")


class AuditFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._results = path / "results.jsonl"
        self._done: dict[str, bytearray] = {}
        self.kept = 0

    @contextmanager
    def claimed_by(self, run: dict[str, Any]) -> Iterator[None]:
        """Start `run` here or take it up again, and keep any other process out meanwhile."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another audit is writing to {self.path} right now.") from None
        try:
            self._check_or_record({"format_version": FORMAT_VERSION, **run})
            self._keep_finished_results()
            yield
        finally:
            lock.release()

    def is_done(self, row: int, recipe: str) -> bool:
        return self._done.get(recipe, b"")[row : row + 1] == b"\x01"

    def append(self, results: Iterable[Result]) -> None:
        with _text_file(self._results, "a") as file:
            for result in results:
                file.write(_line(result))
                file.flush()

    def results(self) -> Iterator[Result]:
        """A last line that a kill cut short is no result."""
        if not self._results.exists():
            return
        with self._results.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.endswith(b"\n"):
                        yield Result.from_json(json.loads(line))
                except (ValueError, TypeError, KeyError) as error:
                    raise InputError(f"{self._results}, line {number} is damaged.") from error

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        with self._replacing(name) as file:
            file.write(json.dumps(content, ensure_ascii=False, indent=1) + "\n")

    def _check_or_record(self, run: dict[str, Any]) -> None:
        record = self.path / "run.json"
        if not record.exists():
            if found := [name for name in _OUTPUTS if (self.path / name).exists()]:
                raise InputError(f"{self.path} already holds a {found[0]}. Choose another --out.")
            self.write_json(record.name, run)
            return
        try:
            earlier = dict(json.loads(record.read_bytes()))
        except (ValueError, TypeError):
            earlier = {}
        if differing := [key for key in run if not _agree(key, earlier.get(key), run[key])]:
            raise InputError(
                f"{self.path} holds the results of another run, which differs in its "
                f"{', '.join(differing).replace('_', ' ')}. Choose another --out."
            )

    def _keep_finished_results(self) -> None:
        """Rows that ended in an error get another try."""
        with self._replacing(self._results.name) as file:
            for result in self.results():
                if result.status != "error" and not self.is_done(result.row, result.recipe):
                    done = self._done.setdefault(result.recipe, bytearray())
                    done.extend(bytes(max(result.row + 1 - len(done), 0)))
                    done[result.row] = 1
                    self.kept += 1
                    file.write(_line(result))

    @contextmanager
    def _replacing(self, name: str) -> Iterator[TextIO]:
        partial = self.path / f".{name}.partial"
        try:
            with _text_file(partial, "w") as file:
                yield file
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)


def _agree(key: str, earlier: Any, now: Any) -> bool:
    if key not in _ANSWER_KEYS or not (earlier and now):
        return bool(earlier == now)
    # A text may have failed in one of the runs, and another machine rounds a little differently.
    pairs = [(a, b) for a, b in zip(earlier, now, strict=False) if a and b]
    return all(len(a) == len(b) and np.allclose(a, b, rtol=0, atol=1e-3) for a, b in pairs)


def _text_file(path: Path, mode: Any) -> Any:
    # A lone surrogate comes out as its JSON escape.
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="\n")


# JSON allows these as they are, but many readers take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _line(result: Result) -> str:
    line = json.dumps(result.to_json(), ensure_ascii=False)
    for code, escape in _LINE_BREAKS.items():
        line = line.replace(chr(code), escape)
    return line + "\n"
