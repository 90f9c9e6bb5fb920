"""Runs many searches at once, and puts their queries to the model together."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from mihakk.attack.search import QueryFailed
from mihakk.errors import InputError, OutageError, model_raised
from mihakk.victims.decisions import Matrix
from mihakk.victims.victim import Victim

# Far more than the searches under way can ask, and a bound on memory.
_REMEMBERED_SCORES = 2**17


class Request(NamedTuple):
    texts: list[str]
    exact: bool = True


type Task[T] = Generator[Request, Matrix, T]


class Engine:
    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self.classes: int | None = None
        self._remembered: LRUCache[bytes, bytes] = LRUCache(_REMEMBERED_SCORES, _weight)
        self._known_good_text: str | None = None

    def run[T](self, tasks: Iterable[Task[T]]) -> Iterator[T]:
        """Each task's result, as it finishes. A new task starts only to fill up a round."""
        unstarted = iter(tasks)
        waiting: deque[tuple[Task[T], Request]] = deque()
        finished: list[T] = []

        def advance(task: Task[T], reply: Matrix | QueryFailed | None) -> None:
            try:
                if reply is None:
                    request = next(task)
                else:
                    request = (
                        task.throw(reply.with_traceback(None))
                        if isinstance(reply, Exception)
                        else task.send(reply)
                    )
                waiting.append((task, request))
            except StopIteration as end:
                finished.append(end.value)

        while True:
            served, size = [], 0
            while size < self.victim.round_size:
                if waiting:
                    served.append(waiting.popleft())
                    # A search asks little at first and much later, so each counts for several.
                    size += max(len(served[-1][1].texts), 8)
                elif (task := next(unstarted, None)) is not None:
                    advance(task, None)
                    yield from _drained(finished)
                else:
                    break
            if not served:
                return
            replies = self.answer([request for _, request in served])
            for (task, _), reply in zip(served, replies, strict=True):
                advance(task, reply)
                yield from _drained(finished)

    def answer(self, requests: Sequence[Request]) -> list[Matrix | QueryFailed]:
        """A text that the model cannot score fails only the requests that hold it."""
        if any(request.texts == [""] for request in requests):
            # Many models refuse the empty text, which must not spoil a batch in every round.
            others = iter(self.answer([request for request in requests if request.texts != [""]]))
            return [self._empty_reply if r.texts == [""] else next(others) for r in requests]
        try:
            return list(self._score(requests))
        except OutageError:
            raise
        except Exception:
            replies = [self._answer_alone(request) for request in requests]
        if any(isinstance(reply, QueryFailed) for reply in replies):
            self._check_that_model_still_answers()
        return replies

    def probabilities(self, texts: Sequence[str]) -> Matrix:
        (reply,) = self.answer([Request(list(texts))])
        if isinstance(reply, QueryFailed):
            raise reply
        return reply

    @contextmanager
    def asking_again(self, once_a_run: bool = False) -> Iterator[None]:
        self._remembered.clear()
        with self.victim.asked_again(once_a_run):
            yield

    @cached_property
    def _empty_reply(self) -> Matrix | QueryFailed:
        return self._answer_alone(Request([""]))

    def _answer_alone(self, request: Request) -> Matrix | QueryFailed:
        try:
            return self._score([request])[0]
        except OutageError:
            raise
        except InputError as error:
            return QueryFailed(str(error))
        except Exception as error:
            return QueryFailed(model_raised(error))

    def _check_that_model_still_answers(self) -> None:
        """An outage must stop the run, and not turn every remaining row into an error."""
        if self._known_good_text is None:
            return
        try:
            with self.victim.asked_again():
                self.victim.probabilities([self._known_good_text], True)
        except Exception as error:
            raise OutageError(f"The model has stopped answering. {error}") from error

    def _score(self, requests: Sequence[Request]) -> list[Matrix]:
        rows: dict[bytes, bytes] = {}
        unknown: dict[bool, dict[bytes, str]] = {True: {}, False: {}}
        keys = []
        for texts, exact in requests:
            exact = exact or not self.victim.is_approximate
            keys.append([_key(text, exact) for text in texts])
            for key, text in zip(keys[-1], texts, strict=True):
                if key in self._remembered:
                    rows[key] = self._remembered[key]
                else:
                    unknown[exact][key] = text
        for exact, texts_by_key in unknown.items():
            if texts_by_key:
                scores = self._ask_model(list(texts_by_key.values()), exact)
                fresh = dict(zip(texts_by_key, (row.tobytes() for row in scores), strict=True))
                rows.update(fresh)
                self._remembered.update(fresh)
        return [
            np.frombuffer(b"".join(rows[key] for key in asked)).reshape(len(asked), -1)
            for asked in keys
        ]

    def _ask_model(self, texts: list[str], exact: bool) -> Matrix:
        scores = self.victim.probabilities(texts, exact)
        self.classes = self.classes or scores.shape[1]
        if scores.shape[1] != self.classes:
            raise InputError(f"The model gave {self.classes} scores, and now {scores.shape[1]}.")
        self._known_good_text = self._known_good_text or texts[0]
        return scores


def _key(text: str, exact: bool) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=14).digest() + bytes([exact])


def _weight(scores: bytes) -> int:
    """A row of many classes counts as several."""
    return max(1, len(scores) // 128)


def _drained[T](items: list[T]) -> Iterator[T]:
    yield from items
    items.clear()
