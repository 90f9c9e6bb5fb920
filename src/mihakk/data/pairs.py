"""A sentence pair travels as one text, so that a search may edit either half."""

from mihakk.errors import InputError

type TextInput = str | tuple[str, ...]

# The record separator: a blank to Python and to our words, and in no one's writing.
BETWEEN = "\x1e"


def joined(first: str, second: str) -> str:
    if BETWEEN in first + second:
        raise InputError(f"The pair {first[:30]!r} holds the control character U+001E. Remove it.")
    return f"{first}{BETWEEN}{second}"


def halves(text: str) -> tuple[str, str]:
    first, _, second = text.partition(BETWEEN)
    return first, second
