"""Which rows to train on, and which to keep back for the verdict."""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from mihakk.attack.results import Example
from mihakk.attack.tasks import MAX_TEXT_CHARACTERS
from mihakk.errors import InputError
from mihakk.runs.verdict import Gap

FEWEST_TEXTS = 50
MOST_ROWS = 2_000_000
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1000
# Half an emoji, from a text cut in UTF-16. Tokenizers refuse it.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Split(NamedTuple):
    """`gaps` are the rows of the data that are on neither side, and `test_gaps` the test data's."""

    train: list[Example]
    held_out: list[Example]
    gaps: list[Gap]
    test_gaps: list[Gap]


def split_rows(rows: Iterable[Example], test_rows: Iterable[Example] | None, seed: int) -> Split:
    """No text is on both sides, however often it is repeated."""
    usable, gaps = _usable(rows)
    distinct = {_key(example): example for example in usable}
    if len(distinct) < FEWEST_TEXTS:
        raise InputError(
            f"Hardening needs at least {FEWEST_TEXTS} different texts, and there are "
            f"{len(distinct)}. Use the data that the model was trained on."
        )
    size = min(max(int(_HELD_OUT_SHARE * len(distinct)), FEWEST_TEXTS // 5), _MOST_HELD_OUT)
    tests, test_gaps = (distinct.values(), []) if test_rows is None else _usable(test_rows)
    held_out = _shuffled(tests, seed)[: size if test_rows is None else None]
    kept_back = set(map(_key, held_out))
    train = [example for example in usable if _key(example) not in kept_back]
    if not held_out or not train:
        raise InputError("The test data must have texts, and not the same as the training data.")
    copies = len(usable) - len(train) - size * (test_rows is None)
    # The verdict is on the held-out rows, so it needs no row to have been trained on.
    gaps = [Gap(gap.count, gap.reason, "out of scope") for gap in gaps]
    gaps.append(Gap(copies, "it repeats a held-out text", "out of scope"))
    return Split(train, held_out, gaps, test_gaps)


def check_classes(labels: Iterable[int], class_names: Sequence[str]) -> None:
    seen = set(labels)
    if missing := [name for index, name in enumerate(class_names) if index not in seen]:
        raise InputError(
            f"No training row is of the class {', '.join(missing[:5])}, so the model would "
            "unlearn it. Use data with every class."
        )


def _usable(rows: Iterable[Example]) -> tuple[list[Example], list[Gap]]:
    usable, empty, faulty = [], 0, 0
    for count, example in enumerate(rows, 1):
        if count > MOST_ROWS:
            raise InputError(f"There are over {MOST_ROWS:,} rows. Use --limit.")
        text = example.text
        if not text.strip():
            empty += 1
        elif example.fault or len(text) > MAX_TEXT_CHARACTERS or _SURROGATE.search(text):
            faulty += 1
        else:
            usable.append(example)
    fault, remedy = "no label, or a text that is too long or damaged", "Mend or remove those rows."
    return usable, [Gap(empty, "no text", "out of scope"), Gap(faulty, fault, "missed", remedy)]


def _key(example: Example) -> str:
    return " ".join(example.text.split())


def _shuffled(examples: Iterable[Example], seed: int) -> list[Example]:
    """By a digest of the text, so that the file's order does not matter."""

    def digest(example: Example) -> bytes:
        return sha256(f"{seed}:{_key(example)}".encode()).digest()

    return sorted(examples, key=digest)
