"""ZAEBUC (Habash & Palfreyman 2022): students' essays, as written and as corrected."""

import regex

from benchmarks.common import DATA
from mihakk.arabic.edit_sets import edits_in
from mihakk.arabic.words import Word
from mihakk.runs.rates import rate

_ARABIC = regex.compile("[ء-غف-ي]+(?: [ء-غف-ي]+)*")


def essays(*splits):
    """Each essay's `(written, corrected)` pairs. Either side may be empty, or several words."""
    found = []
    for split in splits:
        lines = (DATA / "errors" / f"zaebuc_{split}.tsv").read_text(encoding="utf-8")
        for essay in lines.partition("\n")[2].strip("\n").split("\n\n"):
            found.append([tuple(line.split("\t")[:2]) for line in essay.split("\n")])
    return found


def arabic_pairs(*splits):
    """Those with Arabic letters alone, which leaves out punctuation, digits and Latin."""
    pairs = (pair for essay in essays(*splits) for pair in essay)
    return [pair for pair in pairs if all(_ARABIC.fullmatch(side) for side in pair if side)]


def covered_share(edits, split):
    """Of the words written as another single word, those that one of `edits` makes."""
    wrong = [
        (written, Word(0, corrected))
        for written, corrected in arabic_pairs(split)
        if written and corrected and written != corrected and " " not in written + corrected
    ]
    made = sum(written in map(word.after, edits_in(word, edits)) for written, word in wrong)
    return rate(made, len(wrong))
