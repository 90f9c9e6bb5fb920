"""Arabic letters, however they are encoded, and one-character changes to them."""

import unicodedata
from functools import cache
from typing import NamedTuple

import regex

from mihakk.arabic.edit import Edit, edit_between

TATWEEL = "\u0640"
# Small Quranic letters, whole-phrase ligatures and free-standing vowel signs are left out.
LETTER = (
    r"[[\p{Script=Arabic}&&\p{Lo}]"
    r"--[\ufc5e-\ufc63\ufcf2-\ufcf4\ufdf0-\ufdff\ufe70-\ufe7f\U0001ee00-\U0001eeff]]"
)
MARK = r"[[\p{Script_Extensions=Arabic}&&\p{Mn}]\u06e5\u06e6]"
_CLUSTER = regex.compile(rf"(?V1){LETTER}{MARK}*")
_COMBINING_HAMZAS = "\u0653\u0654\u0655"
_PERSIAN = str.maketrans("کیہھۃٱ", "كيههةا")


def _shape_of(character: str) -> str:
    """`<initial>`, `<final>` and so on for a presentation form."""
    return unicodedata.decomposition(character).partition(" ")[0]


_PRESENTATION_FORMS = {
    (unicodedata.normalize("NFKC", form), _shape_of(form)): form
    for form in map(chr, range(0xFE80, 0xFEF5))
}
_UNJOINED = {"<initial>": "<isolated>", "<medial>": "<final>"}


class Letter(NamedTuple):
    """A letter and its marks: as `typed`, and as the `plain` letter that they spell."""

    start: int
    typed: str
    plain: str

    @property
    def end(self) -> int:
        return self.start + len(self.typed)

    def swap(self, plain: str, kind: str) -> list[Edit]:
        """Write another letter and keep the marks. No edit where that takes two characters."""
        if len(self.typed) > 1 and (hamzas := set(self.typed) & set(_COMBINING_HAMZAS)):
            parts = unicodedata.normalize("NFD", plain)
            retyped = parts[0] + self.typed[1:].replace(min(hamzas), parts[1:], 1)
            edit = edit_between(self.typed, retyped, kind, self.start)
            return [edit] if max(len(edit.before), len(edit.after)) == 1 else []
        return [Edit(self.start, self.typed[0], self._in_my_shape(plain), kind)]

    def drop(self, kind: str) -> list[Edit]:
        """Leave the letter out, unless that would strand its marks."""
        is_single = len(self.typed) == 1 and self.plain != _LIGATURE
        return [Edit(self.start, self.typed, "", kind)] if is_single else []

    def append(self, character: str, kind: str) -> list[Edit]:
        return [Edit(self.end, "", character, kind)]

    def _in_my_shape(self, plain: str) -> str:
        shape = _shape_of(self.typed[0])
        unjoined = _PRESENTATION_FORMS.get((plain, _UNJOINED.get(shape, "")), plain)
        return _PRESENTATION_FORMS.get((plain, shape), unjoined)


# Stands for any one character that spells several letters, such as lam-alif.
_LIGATURE = "\ufefb"


@cache
def _plain(cluster: str) -> str:
    composed = unicodedata.normalize("NFKC", cluster)
    letters = [character for character in composed if character.isalpha()]
    is_ligature = len(unicodedata.normalize("NFKC", cluster[0])) > 1
    return _LIGATURE if is_ligature else letters[0].translate(_PERSIAN)


def letters_in(word: str, offset: int) -> list[Letter]:
    return [
        Letter(offset + cluster.start(), cluster[0], _plain(cluster[0]))
        for cluster in _CLUSTER.finditer(word)
    ]
