"""Slips that Arabic writers make, in the positions where they make them."""

import regex

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.rules import Add, Drop, Slip, Swap, confusions
from mihakk.arabic.words import Word

# A stem starts the word, or follows its conjunction, preposition and article.
_AT_STEM_START = r"(?<=^(?:[وف]?(?:[بكل]?|[بك]?ال|لل)|[وف]?س))"
# A bare alif after one such letter is often a long vowel instead, as in واضح.
_SURELY_AT_STEM_START = r"(?:(?<=^(?:[وف]?(?:[بك]?ال|لل))?)|(?<=^[وفبل])(?=.(?:ن|...)))"
_NO_ARTICLE = r"(?<!^[وف]?(?:[بك]?ال|لل).*)"
_LAST_OF_THREE = r"(?<=..){}$".format

_RULES: list[Slip] = [
    # Hamza on alif: by far the commonest slip.
    Swap("hamza", "[أإآ]", "ا"),
    Swap("hamza", rf"{_AT_STEM_START}[أإ]", "أإآ"),
    Swap("hamza", rf"{_SURELY_AT_STEM_START}ا(?=.)", "أإ"),
    Swap("hamza", rf"{_SURELY_AT_STEM_START}ا(?=.)(?!ل..)", "آ"),
    Swap("hamza", "آ|(?<=^و?ل)ا$", "أ"),
    # The seat of a hamza inside a word or at its end.
    Swap("hamza-seat", "ؤ", "ئءو"),
    Swap("hamza-seat", r"(?<!ا)[ؤئ]", "أ"),
    Swap("hamza-seat", "ئ", "ءي"),
    Swap("hamza-seat", r"ئ(?=و)", "ؤ"),
    Swap("hamza-seat", r"ئ$", "ى"),
    Swap("hamza-seat", r"(?<=.)ء", "ئ"),
    Swap("hamza-seat", r"(?<=.)(?<![اآ])ء", "أ"),
    Swap("hamza-seat", rf"(?!{_AT_STEM_START})أ", "ءئ"),
    Drop("hamza-seat", r"(?<=.[اوي])ء$"),
    # Endings that sound the same.
    Swap("ta-marbuta", r"(?<=.)ة$", "هت"),
    Swap("ta-marbuta", r"(?<=.)ه$", "ة"),
    Swap("ta-marbuta", _LAST_OF_THREE("ت"), "ة"),
    Swap("ta-marbuta", _LAST_OF_THREE("(?<![اآ])[ةه]"), "ا"),
    Swap("ta-marbuta", _LAST_OF_THREE("(?<!و)[اى]"), "ه"),
    Swap("alif-maqsura", r"(?<=.)[ىي]$", "ىي"),
    Swap("alif-maqsura", r"(?<=.)(?<![اآ])ى$", "ا"),
    Swap("alif-maqsura", _LAST_OF_THREE("(?<!و)ا"), "ى"),
    # The silent alif of plural verbs and of tanween, left out or put in.
    Drop("final-alif", r"(?<=..و|...|.[^نهمذ])ا$"),
    Add("final-alif", r"(?<=.)و$", "ا"),
    Add("final-alif", _LAST_OF_THREE(rf"{_NO_ARTICLE}[^اآأإىيةهوﻻ]"), "ا"),
    # Writing by ear: tanween as nun, a short vowel as a long one, a silent letter left out.
    Swap("by-ear", _LAST_OF_THREE(rf"{_NO_ARTICLE}(?<![هنو])ا"), "ن"),
    Swap("by-ear", _LAST_OF_THREE(rf"{_NO_ARTICLE}(?<![اوي])ه"), "و"),
    Add("by-ear", rf"(?<=.){_NO_ARTICLE}(?<!ا)[تك]$", "ي"),
    Add("by-ear", r"(?<=^[وف]?[بكل]?)(?:ه(?=ذ|ؤل|كذ)|ذ(?=لك)|ل(?=كن))", "ا"),
    Drop("by-ear", r"(?<=^(?:[وف]|[وف]?[بك]))ا(?=ل...)"),
    Drop("by-ear", r"(?<=^[وف]?[بك]?ا)ل(?=[تثدذرزسشصضطظلن]..)"),
    # Consonants that sound alike, everywhere or in a dialect.
    *confusions("emphatic", "سص دض تط"),
    *confusions("sound-alike", "ذز ذد ذظ ضظ ظز ثس ثت قك قغ"),
    Swap("sound-alike", "ق", "ج"),
    Swap("sound-alike", "(?<![اآأإ])ق", "أ"),
    Swap("sound-alike", "[سص](?=[بجدغ])", "ز"),
    Swap("sound-alike", "ن(?=ب)", "م"),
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


def spelling_slips(word: Word) -> list[Edit]:
    """What the rules allow, less anything that no Arabic word can look like."""
    oddities = len(_IMPOSSIBLE.findall(word.text))

    def is_possible(edit: Edit) -> bool:
        spelt = apply_edits(word.text, [edit._replace(start=edit.start - word.start)])
        return len(_IMPOSSIBLE.findall(spelt)) <= oddities

    return [edit for rule in _RULES for edit in rule(word) if is_possible(edit)]


SLIPS, SETS, RANK = [spelling_slips], ["spelling"], 1
