"""What a language model is asked about each text."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mihakk.data.delimited import lines_of
from mihakk.data.pairs import TextInput
from mihakk.errors import InputError
from mihakk.runs.provenance import digest_of

_PLACES = "{text}", "{pair}"
_MOST_BYTES = 2**20


@dataclass(frozen=True)
class Prompt:
    template: str

    @classmethod
    def read(cls, given: Any) -> Self:
        """From a file, or from a string that holds {text}."""
        if isinstance(given, str) and _PLACES[0] in given:
            return cls(given)
        path = Path(given).expanduser()
        if not path.is_file() or not 0 < path.stat().st_size <= _MOST_BYTES:
            raise InputError(f"--prompt {path} is no text file of 1 byte to 1 MB.")
        template = "".join(lines_of(path)).replace("\r\n", "\n").rstrip("\n")
        if _PLACES[0] not in template:
            raise InputError(f"The prompt in {path} needs {{text}} where each text goes.")
        return cls(template)

    @property
    def digest(self) -> str:
        return digest_of([self.template])

    def require_places(self, pairs: bool) -> None:
        if pairs != (_PLACES[1] in self.template):
            raise InputError("A prompt has {pair} if the texts are sentence pairs, and only then.")

    def filled(self, text: TextInput) -> str:
        """In one pass, so that braces in a text stay as they are."""
        parts = dict(zip(_PLACES, [text] if isinstance(text, str) else text, strict=False))
        return re.sub(r"\{(?:text|pair)\}", lambda place: parts[place[0]], self.template)
