"""An audit's folder: results are added as they come, and a killed run carries on."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mihakk.attack.results import Result
from mihakk.auditing.claims import check_same_run, locked
from mihakk.errors import InputError
from mihakk.runs.files import opened, replacing, write_json

FORMAT_VERSION = 1

_OUTPUTS = ("results.jsonl", "summary.json", "report.html")


class AuditFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._results = path / "results.jsonl"
        self._done: dict[str, bytearray] = {}
        self.kept = 0

    @contextmanager
    def claimed_by(self, run: dict[str, Any]) -> Iterator[None]:
        """Start `run` here or take it up again, and keep any other process out meanwhile."""
        record, run = self.path / "run.json", {"format_version": FORMAT_VERSION, **run}
        with locked(self.path):
            if record.exists():
                check_same_run(record, run)
            elif found := [name for name in _OUTPUTS if (self.path / name).exists()]:
                raise InputError(f"{self.path} already holds a {found[0]}. Choose another --out.")
            else:
                write_json(record, run)
            self._keep_finished_results()
            yield

    def is_done(self, row: int, recipe: str) -> bool:
        return self._done.get(recipe, b"")[row : row + 1] == b"\x01"

    def append(self, results: Iterable[Result]) -> None:
        with opened(self._results, "a") as file:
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

    def _keep_finished_results(self) -> None:
        """Rows that ended in an error get another try."""
        with replacing(self._results) as file:
            for result in self.results():
                if result.status != "error" and not self.is_done(result.row, result.recipe):
                    done = self._done.setdefault(result.recipe, bytearray())
                    done.extend(bytes(max(result.row + 1 - len(done), 0)))
                    done[result.row] = 1
                    self.kept += 1
                    file.write(_line(result))


# JSON allows these as they are, but many readers take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _line(result: Result) -> str:
    line = json.dumps(result.to_json(), ensure_ascii=False)
    for code, escape in _LINE_BREAKS.items():
        line = line.replace(chr(code), escape)
    return line + "\n"
