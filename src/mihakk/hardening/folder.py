"""The folder of a hardened model. It never holds a user's texts, as models get published."""

from pathlib import Path
from typing import Any

from mihakk.errors import InputError
from mihakk.runs.folder import RunFolder

FORMAT_VERSION = 1


class ModelFolder(RunFolder):
    """`record` gains each stage's result as it comes, so that a killed run carries on."""

    def __init__(self, path: Path, source: str) -> None:
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is the model to harden, which is never overwritten.")
        self.checkpoint = path / ".checkpoint"
        outputs = "[!.]*", self.checkpoint.name
        super().__init__(path, "harden", FORMAT_VERSION, outputs, "hardening.json")
        self.check()

    @property
    def has_model(self) -> bool:
        return (self.path / "config.json").exists()

    def save(self, model: Any, tokenizer: Any) -> None:
        try:
            with self.saving_model() as partial:
                model.save_pretrained(partial)
                tokenizer.save_pretrained(partial)
        except Exception as error:
            raise InputError(f"Cannot save the model in {self.path}: {error}") from error
        self.checkpoint.unlink(missing_ok=True)
