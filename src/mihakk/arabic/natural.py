"""Slips at the rates at which writers make them, which `benchmarks.arabic.rates` fits."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from random import Random

import regex

from mihakk.arabic.edit import Edit
from mihakk.arabic.lexicon import starts_with_and, times_seen
from mihakk.arabic.negation import touches_a_negation
from mihakk.arabic.orthography import is_possible
from mihakk.arabic.slips import LONGEST_WORD, kind_of
from mihakk.arabic.words import Word

# By place, then letter, then what is written for that letter. ANY stands for whichever letter.
Rates = Mapping[str, Mapping[str, Mapping[str, float]]]
ANY = "*"
# Written after a word's last letter, it takes the place of the space.
JOINED = "+"

_ARTICLE = regex.compile("(?:[بكف]?ال|ف?لل)(?=..)")
# A slip that is rarer than this explains too few spellings to be worth undoing.
_COMMON = 0.05


@cache
def fitted_rates() -> Rates:
    return dict(json.loads(files(__package__).joinpath("rates.json").read_bytes())["rates"])


def places_in(spelling: str) -> list[str]:
    """What each letter is to its word."""
    places = ["and"] * starts_with_and(spelling)
    if article := _ARTICLE.match(spelling, len(places)):
        places += ["article"] * len(article[0])
    stem = len(spelling) - len(places)
    last = "last" if stem > 3 else "last of few"
    return [*places, *["first", *["middle"] * (stem - 2), last][:stem]]


def draw_slips(words: Iterable[Word], rng: Random) -> list[Edit]:
    """One writer's version of the words, with at most one slip in each."""
    edits: list[Edit] = []
    for word in words:
        chance = rng.random()
        if edits and edits[-1].joins_words and edits[-1].end == word.start:
            continue
        for edit, rate in _rated(word.text):
            if (chance := chance - rate) < 0:
                edits += _placed(word, edit)
                break
    return edits


def natural_slips(word: Word) -> list[Edit]:
    """Every slip that can be drawn."""
    return sorted(slip for edit, _ in _rated(word.text) for slip in _placed(word, edit))


def is_misspelt(word: Word) -> bool:
    return any(_corrections(word, fitted_rates()))


def _placed(word: Word, edit: Edit) -> list[Edit]:
    slip = edit._replace(start=word.start + edit.start)
    is_made = (word.joins or not slip.joins_words) and is_possible(word, slip)
    if not is_made or touches_a_negation(word, slip):
        return []
    return [slip._replace(kind=edit.kind or kind_of(word.text, edit))]


@lru_cache(maxsize=8192)
def _rated(text: str) -> list[tuple[Edit, float]]:
    """The likeliest first, which ends most draws early."""
    if len(text) > LONGEST_WORD:
        return []
    word, rates = Word(0, text), fitted_rates()
    by_result: dict[str, tuple[Edit, float]] = {}
    for edit, rate in (*_corrections(word, rates), *_slips(word, rates)):
        result = word.after(edit) + JOINED * edit.joins_words
        first, so_far = by_result.get(result, (edit, 0.0))
        by_result[result] = first, so_far + rate
    return sorted(by_result.values(), key=lambda pair: -pair[1])


def _slips(word: Word, rates: Rates) -> Iterator[tuple[Edit, float]]:
    for letter, place in zip(word.letters, places_in(word.spelling), strict=True):
        for table in rates[place].get(letter.plain, {}), rates[ANY][ANY]:
            for written, rate in table.items():
                match list(written.replace(ANY, letter.plain)):
                    case []:
                        edits = letter.drop("") if len(word.letters) > 2 else []
                    case [other]:
                        edits = letter.swap(other, "")
                    case [_, extra] if extra == JOINED:
                        edits = [Edit(word.end, " ", "", "")]
                    case [*_, extra]:
                        edits = letter.append(extra, "")
                yield from ((edit, rate) for edit in edits)


def _corrections(word: Word, rates: Rates) -> Iterator[tuple[Edit, float]]:
    """A word that is misspelt already would have been right from most other writers.

    It counts as misspelt where slips in another word explain most of the times that it is seen.
    """
    spelling = word.spelling
    if spelling == "و":
        yield Edit(word.end, " ", "", "corrected"), 1 - rates["and"]["و"]["و "]
    explanations = [
        (rate * times_seen(spelling[:at] + meant + spelling[at + 1 :]), at, meant, place)
        for at, place in enumerate(places_in(spelling))
        for meant, table in rates[place].items()
        if (rate := table.get(spelling[at], 0)) >= _COMMON
    ]
    if explanations:
        slips, at, meant, place = max(explanations)
        if 2 * slips > times_seen(spelling):
            right = 1 - sum(rates[place][meant].values())
            yield from ((edit, right) for edit in word.letters[at].swap(meant, "corrected"))
