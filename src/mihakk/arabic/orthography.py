"""Misspellings by the rules of Arabic orthography and by ear, and those of them that are real."""

from bisect import bisect_right
from collections.abc import Iterable

import regex

from mihakk.arabic.edit import Edit
from mihakk.arabic.lexicon import is_another_word, starts_with_and, times_seen
from mihakk.arabic.rules import Add, Drop, Slip, Swap, confusions
from mihakk.arabic.words import Word, arabic_words, spelling_of

# A stem starts the word, or follows its conjunction, preposition and article.
_AT_STEM_START = r"(?<=^(?:[وف]?(?:[بكل]?|[بك]?ال|لل)|[وف]?س))"
# A bare alif after one such letter is often a long vowel instead, as in واضح.
_SURELY_AT_STEM_START = r"(?:(?<=^(?:[وف]?(?:[بك]?ال|لل))?)|(?<=^[وفبل])(?=.(?:ن|...)))"
_NO_ARTICLE = r"(?<!^[وف]?(?:[بك]?ال|لل).*)"
_LAST_OF_THREE = r"(?<=..){}$".format


def _detached_waw(word: Word) -> list[Edit]:
    return word.letters[0].append(" ", "detached-waw") if starts_with_and(word.spelling) else []


# Writers make these in any word, even where another word comes of it.
_HABITS: list[Slip] = [
    # Hamza on alif: by far the commonest slip.
    Swap("hamza", "[أإآ]", "ا"),
    Swap("hamza", rf"{_AT_STEM_START}[أإآ]", "أإ"),
    Swap("hamza", rf"{_SURELY_AT_STEM_START}ا(?=.)(?!ل..)", "أإ"),
    # The seat of a hamza inside a word or at its end.
    Swap("hamza-seat", "ؤ", "ئو"),
    Swap("hamza-seat", r"(?<!ا)ؤ", "أ"),
    Swap("hamza-seat", "ئ", "ءي"),
    Swap("hamza-seat", r"(?<=.)ء", "ئ"),
    Drop("hamza-seat", r"(?<=.[اوي])ء$"),
    # Endings that sound the same.
    Swap("ta-marbuta", r"(?<=.)ة$", "ه"),
    Swap("alif-maqsura", r"(?<=.)[ىي]$", "ىي"),
    Swap("alif-maqsura", r"(?<=.)(?<![اآ])ى$", "ا"),
    # The silent alif of plural verbs and of tanween left out, and a long a spelt out.
    Drop("final-alif", r"(?<=..و|...[^نمي])ا$"),
    Add("by-ear", r"(?<=^[وف]?[بكل]?)(?:ه(?=ذ|ؤل|كذ)|ذ(?=لك)|ل(?=كن))", "ا"),
    _detached_waw,
]

# Less common. One that makes another word is likelier meant than misspelt.
_OCCASIONAL: list[Slip] = [
    Swap("hamza", rf"{_AT_STEM_START}أ", "آ"),
    Swap("ta-marbuta", rf"(?<=.){_NO_ARTICLE}ة$", "ت"),
    Swap("ta-marbuta", r"(?<=.)ه$", "ة"),
    Add("final-alif", r"(?<=.)و$", "ا"),
    *confusions("sound-alike", "ضظ"),
]

# These count as real only in the words where they are seen.
_RARE: list[Slip] = [
    Swap("hamza", rf"{_AT_STEM_START}إ", "آ"),
    Swap("hamza", rf"{_SURELY_AT_STEM_START}ا(?=.)", "أإ"),
    Swap("hamza", rf"{_SURELY_AT_STEM_START}ا(?=.)(?!ل..)", "آ"),
    Swap("hamza", "آ|(?<=^و?ل)ا$", "أ"),
    Swap("hamza-seat", "ؤ", "ء"),
    Swap("hamza-seat", r"(?<!ا)ئ", "أ"),
    Swap("hamza-seat", r"ئ(?=و)", "ؤ"),
    Swap("hamza-seat", r"ئ$", "ى"),
    Swap("hamza-seat", r"(?<=.)(?<![اآ])ء", "أ"),
    Swap("hamza-seat", rf"(?!{_AT_STEM_START})أ", "ءئ"),
    Swap("ta-marbuta", r"(?<=.)ة$", "ت"),
    Swap("ta-marbuta", _LAST_OF_THREE("ت"), "ة"),
    Drop("final-alif", r"(?<=...|.[^نهمذ])ا$"),
    Add("final-alif", _LAST_OF_THREE(rf"{_NO_ARTICLE}[^اآأإىيةهوﻻ]"), "ا"),
    # Writing by ear: tanween as nun, a short vowel as a long one, a silent letter left out.
    Swap("by-ear", _LAST_OF_THREE(rf"{_NO_ARTICLE}(?<![هنو])ا"), "ن"),
    Swap("by-ear", _LAST_OF_THREE(rf"{_NO_ARTICLE}(?<![اوي])ه"), "و"),
    Add("by-ear", rf"(?<=.){_NO_ARTICLE}(?<!ا)[تك]$", "ي"),
    Drop("by-ear", r"(?<=^(?:[وف]|[وف]?[بك]))ا(?=ل...)"),
    Drop("by-ear", r"(?<=^[وف]?[بك]?ا)ل(?=[تثدذرزسشصضطظلن]..)"),
    Drop("by-ear", r"(?<=^[وف]?[بك]?[ال])ل(?=ل...)|(?<=^[وف]?ل)ل(?=...)"),
    Add("by-ear", r"(?<=^[وف]?ا)ل(?=ذي|تي$)", "ل"),
    Swap("agreement", r"(?<=^[وف]?)[يت](?=...)", "يت"),
    # Consonants that sound alike, everywhere or in a dialect.
    *confusions("emphatic", "سص دض تط"),
    *confusions("sound-alike", "ذز ذد ذظ ظز ثس ثت قك قغ"),
    Swap("sound-alike", "ق", "ج"),
    Swap("sound-alike", "(?<![اآأإ])ق", "أ"),
    Swap("sound-alike", "[سص](?=[بجدغ])", "ز"),
    Swap("sound-alike", "ن(?=ب)", "م"),
]

# These often swap one suffix for another, so to see the result proves nothing.
_UNPROVEN: list[Slip] = [
    Swap("ta-marbuta", _LAST_OF_THREE("(?<![اآ])[ةه]"), "ا"),
    Swap("ta-marbuta", _LAST_OF_THREE("(?<!و)[اى]"), "ه"),
    Swap("alif-maqsura", _LAST_OF_THREE("(?<!و)ا"), "ى"),
]

_MARKS = r"[\p{Mn}\u0640]*"
_IMPOSSIBLE = regex.compile(
    "|".join(
        [
            rf"[ةى\u064c\u064d]{_MARKS}\p{{Lo}}",  # these end a word
            rf"\u064b{_MARKS}[^\P{{Lo}}اى]",
            rf"[نهو]\u064b$|[اآأإ]{_MARKS}[اآ]|[اآ]{_MARKS}ى",
        ]
    )
)


def is_possible(word: Word, edit: Edit) -> bool:
    """Whether an Arabic word can look like the result."""
    return len(_IMPOSSIBLE.findall(word.after(edit))) <= len(_IMPOSSIBLE.findall(word.text))


def _slips(word: Word, rules: list[Slip]) -> list[Edit]:
    return [edit for rule in rules for edit in rule(word) if is_possible(word, edit)]


def spelling_slips(word: Word) -> list[Edit]:
    return _slips(word, _HABITS + _OCCASIONAL + _RARE + _UNPROVEN)


def real_slips(word: Word) -> list[Edit]:
    def is_seen(edit: Edit) -> bool:
        seen = times_seen(spelling_of(word.after(edit)))
        if edit.kind not in ("sound-alike", "emphatic"):
            return seen > 0
        # Nearly any three letters are somebody's name, and a slip is far rarer than its word.
        return len(word.spelling) > 3 and 0 < 10 * seen < times_seen(word.spelling)

    others = [*_slips(word, _OCCASIONAL), *filter(is_seen, _slips(word, _RARE))]
    return _slips(word, _HABITS) + [
        edit for edit in others if not is_another_word(spelling_of(word.after(edit)), word.spelling)
    ]


def other_words(text: str, edits: Iterable[Edit]) -> list[str]:
    """The different common words that the edits make.

    A habit does not count, as every reader has learned to see through it.
    """
    words, found = arabic_words(text), []
    for edit in sorted(edits):
        at = bisect_right(words, edit.start, key=lambda word: word.start)
        if at and edit.end <= (word := words[at - 1]).end:
            is_habit = any(edit[:3] == habit[:3] for habit in _slips(word, _HABITS))
            if not is_habit and is_another_word(spelling_of(word.after(edit)), word.spelling):
                found.append(word.after(edit))
    return found
