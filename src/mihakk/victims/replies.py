"""From a language model's reply to one of the classes, and how sure it was."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mihakk.victims.decisions import Matrix, overruled

# What may come before the class: "label:", "It's" or "The sentiment is".
_LEAD_IN = r"(?:\W*\w+\W*:|\W*(?:\w+ ){0,2}\w+(?: is|['’]s)\b)?"


def scores_of(reply: str, tokens: Sequence[Any], classes: Sequence[str]) -> Matrix:
    """A share for each class and, last, for no class. The reply decides, and its tokens guide."""
    answer = class_of(reply, classes)
    shares = np.append(_chances(tokens, [name.casefold() for name in classes]), 0)
    if not shares.any():
        shares[answer] = 1
    return overruled(shares / shares.sum(), answer)


def class_of(reply: str, classes: Sequence[str]) -> int:
    """The class that it opens with, if it names no other. "It is not spam" is none."""
    names = [name.casefold() for name in classes]
    any_class = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    said = reply.rpartition("</think>")[2].casefold()
    opening = re.match(rf"{_LEAD_IN}\W*?({any_class})(?!\w)", said)
    named = set(re.findall(rf"(?<!\w)(?:{any_class})(?!\w)", said))
    return names.index(opening[1]) if opening and len(named) <= 1 else len(names)


def _chances(tokens: Sequence[Any], names: list[str]) -> Matrix:
    """At the first token where the alternatives part the classes."""
    said = b""
    for token in tokens:
        chances = np.zeros(len(names))
        for other in token.top_logprobs or ():
            begun = (said + _bytes(other)).decode(errors="ignore").casefold()
            begun = re.sub(rf"^{_LEAD_IN}[^\w-]*", "", begun).rstrip()
            fitting = [n for n, name in enumerate(names) if begun and name.startswith(begun)]
            if len(fitting) == 1:
                chances[fitting] += math.exp(other.logprob)
        if chances.any():
            # A class that is not listed is less likely than any that is, and than the rest.
            listed = [math.exp(other.logprob) for other in token.top_logprobs]
            return np.where(chances > 0, chances, max(min(*listed, 1 - sum(listed)), 1e-12) / 2)
        said += _bytes(token)
    return np.zeros(len(names))


def _bytes(token: Any) -> bytes:
    """A token may be half of an Arabic letter, which only its bytes show."""
    return bytes(token.bytes) if token.bytes else token.token.encode(errors="ignore")
