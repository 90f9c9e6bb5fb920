"""A job's folder. It belongs to one run, which resumes there, and nothing else is overwritten."""

import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from shutil import rmtree
from typing import Any

from filelock import FileLock, Timeout

from mihakk.errors import InputError
from mihakk.runs.files import as_json, opened, replacing, write_json

RESULTS, SUMMARY, REPORT = "results.jsonl", "summary.json", "report.html"
PROGRESS = "unfinished.sqlite"

# Where a run is recorded, and whose record that is if it names no job.
_RECORDS = {"run.json": "attack", "hardening.json": "harden"}
# JSON allows these as they are, but many readers take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass
class RunFolder:
    """`outputs` are patterns for what the job writes besides its record. `record` is read back."""

    path: Path
    job: str
    format_version: int = 1
    outputs: tuple[str, ...] = (RESULTS, SUMMARY, REPORT)
    record_name: str = "run.json"
    record: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Refuse a folder that is another's, whatever this run is, before any time is spent."""
        self.record = {}
        for name, job in _RECORDS.items():
            if (self.path / name).exists():
                self.record = self.read(name)
                if (owner := self.record.get("job", job)) != self.job:
                    raise self._refusal(f"holds a run of mihakk {owner}")
                break
        if self.record.get("format_version", 0) > self.format_version:
            raise InputError(f"{self.path} was written by a newer mihakk. Upgrade to open it.")
        if "format_version" not in self.record:
            for file in (*self.path.glob(self.record_name), *self._work()):
                raise self._refusal(f"already holds {file.name}")

    @contextmanager
    def claimed_by(
        self,
        identity: Mapping[str, Any],
        agree: Mapping[str, Callable[[Any, Any], bool]] | None = None,
    ) -> Iterator[None]:
        """Start the run or take it up again, and keep any other process out meanwhile.

        `agree` has tests, of the recorded value and today's, for parts that need not be equal.
        A part that the record lacks is one that an earlier release did not keep.
        """
        self.check()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path} right now.") from None
        try:
            self.check()
            differing = [
                key.replace("_", " ")
                for key, now in json.loads(as_json(identity)).items()
                if key in self.record
                and not (agree or {}).get(key, operator.eq)(self.record[key], now)
            ]
            if differing and any(file.stat().st_size for file in self._work()):
                raise self._refusal(
                    f"holds the results of another run, which differs in its {', '.join(differing)}"
                )
            if differing or not self.record:  # the other run, if any, had nothing to lose
                self.record = {"format_version": self.format_version, "job": self.job}
                self.note(**identity)
            yield
        finally:
            lock.release()

    def note(self, **parts: Any) -> None:
        self.record.update(parts)
        write_json(self.path / self.record_name, self.record)

    @contextmanager
    def saving_model(self) -> Iterator[Path]:
        """Where to write its files. config.json is moved in last, so half a model cannot load."""
        partial = self.path / ".partial"
        rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            yield partial
            for file in sorted(partial.iterdir(), key=lambda file: file.name == "config.json"):
                # safetensors makes its file private, which a model server could then not read.
                file.chmod((self.path / self.record_name).stat().st_mode)
                file.replace(self.path / file.name)
        finally:
            rmtree(partial, ignore_errors=True)

    def require_outside(self, source: object) -> None:
        """Results among the images would be counted with them, and change a resumed run."""
        is_path = isinstance(source, str | PathLike)
        if is_path and self.path.resolve().is_relative_to(Path(str(source)).expanduser().resolve()):
            raise self._refusal(f"is inside {source}")

    def note_source(self, source: object) -> None:
        """Where the images that the results name are, for a later job that starts from them."""
        if isinstance(source, str | PathLike):
            self.note(source=str(Path(source).expanduser().resolve()))

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise self._refusal(f"holds a damaged {name}") from error

    def results(self, parse: Callable[[dict[str, Any]], Any] = dict) -> Iterator[Any]:
        """A last line that a kill cut short is no result."""
        path = self.path / RESULTS
        if not path.exists():
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.endswith(b"\n"):
                        yield parse(json.loads(line))
                except (ValueError, TypeError, KeyError) as error:
                    raise InputError(f"{path}, line {number} is damaged.") from error

    def write_results(self, results: Iterable[dict[str, Any]], *, append: bool = False) -> None:
        """Appended ones reach the disk one by one. Otherwise all are replaced, or none."""
        path = self.path / RESULTS
        with opened(path, "a") if append else replacing(path) as file:
            for result in results:
                line = json.dumps(result, ensure_ascii=False, allow_nan=False)
                for code, escape in _LINE_BREAKS.items():
                    line = line.replace(chr(code), escape)
                file.write(line + "\n")
                file.flush()

    def write_page(self, page: str) -> None:
        with replacing(self.path / REPORT) as file:
            file.write(page)

    def finish(self, summary: dict[str, Any], page: str) -> None:
        """The summary arrives last, so a folder that has one is whole."""
        self.write_page(page)
        write_json(self.path / SUMMARY, summary)

    def _work(self) -> list[Path]:
        found = {file for pattern in self.outputs for file in self.path.glob(pattern)}
        return sorted(found - {self.path / self.record_name})

    def _refusal(self, state: str) -> InputError:
        return InputError(f"{self.path} {state}. Choose another --out.")
