"""A victim that has answered its first texts, which shows its classes and who it is."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mihakk.arabic.edit import apply_edits
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import arabic_words, first_words
from mihakk.attack.engine import Engine, Request
from mihakk.attack.search import QueryFailed
from mihakk.attack.tasks import MAX_TEXT_CHARACTERS
from mihakk.errors import InputError
from mihakk.victims.decisions import Label, Matrix, trailing
from mihakk.victims.victim import Victim

ROUNDING = 1e-3  # between two machines' probabilities for one text
NEAR_TIE = 0.1  # a service's jitter may tip an answer whose probability leads by less


class Model:
    def __init__(self, victim: Victim, first_texts: list[str]) -> None:
        self.engine = Engine(victim)
        self._first = [text[:MAX_TEXT_CHARACTERS] for text in first_texts] or ["نص"]
        replies = self.engine.answer([Request([text]) for text in self._first])
        self._first_answers = [
            None if isinstance(r, QueryFailed) else r[0].tolist() for r in replies
        ]
        classes = len(next(filter(None, self._first_answers), []))
        if not classes:
            raise InputError(
                f"The model scored none of the first {len(replies)} texts. {replies[0]}"
            )
        classes -= victim.may_give_no_class
        self.seconds_a_character = 0.0
        self.class_names = victim.class_names or [str(index) for index in range(classes)]
        if len(self.class_names) != classes:
            raise InputError(f"The model has {len(self.class_names)} classes but {classes} scores.")

    def scores(self, texts: Sequence[str]) -> dict[str, Matrix]:
        """Of the texts that it can score."""
        replies = self.engine.answer([Request([text]) for text in texts])
        pairs = zip(texts, replies, strict=True)
        return {text: reply[0] for text, reply in pairs if not isinstance(reply, QueryFailed)}

    def answer(self, row: Matrix) -> Label:
        return self.engine.victim.answers(row[None])[0]

    def trailing(self, row: Matrix, answer: Label) -> float:
        """With labels only, any change may have been a near tie, so only their number tells."""
        return min(trailing(row, answer), 1 if self.engine.victim.has_scores else NEAR_TIE)

    @cached_property
    def digest(self) -> str | None:
        return self.engine.victim.digest()

    @cached_property
    def probes(self) -> dict[str, Matrix]:
        """The first texts, and hard ones made of them, since models agree where they are sure."""
        return self.scores([*self._first, *_hard_texts(self._first)])

    @cached_property
    def probes_again(self) -> dict[str, Matrix]:
        """Those that it is least sure of, where a fault shows first, and so in other batches."""
        texts = sorted(self.probes, key=lambda text: self.probes[text].max())[:16]
        started = time.perf_counter()
        with self.engine.asking_again():
            scores = self.scores(texts)
        self.seconds_a_character = (time.perf_counter() - started) / (len("".join(texts)) or 1)
        return scores

    def identity(self, role: str, others: Sequence[str] = ()) -> dict[str, Any]:
        """Its part of a run's record. Its answers to `others` stand in for weights out of reach."""
        texts = [] if self.digest else [*_hard_texts(self._first), *others]
        scores = self.probes | self.scores([text for text in texts if text not in self.probes])
        return {
            f"{role}_digest": self.digest,
            f"{role}_answers": self._first_answers,
            f"{role}_answers_to_other_texts": [_outline(scores.get(text)) for text in texts],
        }

    def agree(self, earlier: Any, now: Any) -> bool:
        """On a part of its identity. A text may have failed in one run, and scores may jitter."""
        if not (earlier and now and isinstance(now, list)):
            return bool(earlier == now)
        gaps = [abs(self.probes[text] - again).max() for text, again in self.probes_again.items()]
        slack = min(ROUNDING + 3 * max(gaps, default=0), NEAR_TIE)
        pairs = [(a, b) for a, b in zip(earlier, now, strict=False) if a and b]
        return all(len(a) == len(b) and np.allclose(a, b, rtol=0, atol=slack) for a, b in pairs)


def _hard_texts(texts: list[str]) -> list[str]:
    """The openings of two texts joined, and each opening with a slip in every other word."""
    hard = []
    for text, other in zip(texts[::2], texts[::-2], strict=True):
        opening = first_words(text[:300], 16)
        slips = [slips_of(word, "spelling")[:1] for word in arabic_words(opening)[::2]]
        hard.append(apply_edits(opening, [edit for edits in slips for edit in edits]))
        hard.append(f"{first_words(opening, 4)} {first_words(other[:300], 4)}")
    return hard


def _outline(scores: Matrix | None) -> list[float] | None:
    """Two numbers for any number of classes: how sure it is, and towards which end."""
    if scores is None:
        return None
    return [float(scores.max()), float(scores @ np.linspace(0, 1, len(scores)))]
