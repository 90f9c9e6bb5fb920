"""The folder of a hardened model. It never holds a user's texts, as models get published."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import Any

from mihakk.auditing.claims import check_same_run, locked
from mihakk.errors import InputError
from mihakk.runs.files import write_json

FORMAT_VERSION = 1
RECORD_NAME = "hardening.json"


def check_destination(source: str, out: Path) -> None:
    if out.exists() and Path(source).exists() and out.samefile(source):
        raise InputError(f"{out} is the model to harden, which is never overwritten.")
    found = sorted(path.name for path in out.glob("[!.]*"))
    if found and RECORD_NAME not in found:
        raise InputError(f"{out} already holds {found[0]}. Choose a new or empty --out.")


class ModelFolder:
    """`record` gains each stage's result as it comes, so that a killed run carries on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / ".checkpoint"
        self.record: dict[str, Any] = {}

    @contextmanager
    def claimed_by(self, run: dict[str, Any]) -> Iterator[None]:
        file, run = self.path / RECORD_NAME, {"format_version": FORMAT_VERSION, **run}
        with locked(self.path):
            try:
                self.note(**(check_same_run(file, run) if file.exists() else run))
            except InputError:
                if self.has_model or self.checkpoint.exists():
                    raise
                self.note(**run)  # the other run had trained nothing yet
            yield

    def note(self, **results: Any) -> None:
        self.record.update(results)
        write_json(self.path / RECORD_NAME, self.record)

    @property
    def has_model(self) -> bool:
        return (self.path / "config.json").exists()

    def save(self, model: Any, tokenizer: Any) -> None:
        """config.json arrives last, so half a model cannot be loaded."""
        partial = self.path / ".partial"
        try:
            model.save_pretrained(partial)
            tokenizer.save_pretrained(partial)
            for file in sorted(partial.iterdir(), key=lambda file: file.name == "config.json"):
                # safetensors makes its file private, which a model server could then not read.
                file.chmod((self.path / RECORD_NAME).stat().st_mode)
                file.replace(self.path / file.name)
        except Exception as error:
            raise InputError(f"Cannot save the model in {self.path}: {error}") from error
        finally:
            rmtree(partial, ignore_errors=True)
        self.checkpoint.unlink(missing_ok=True)
