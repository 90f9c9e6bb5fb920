"""A language model behind an OpenAI-compatible API."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from mihakk.errors import InputError, OutageError, one_line
from mihakk.runs.provenance import digest_of
from mihakk.victims.decisions import Matrix
from mihakk.victims.deployment import Deployment
from mihakk.victims.replies import scores_of
from mihakk.victims.victim import Victim

KEPT_REPLIES = "replies.sqlite"
_KEY = "OPENAI_API_KEY"
_AT_ONCE, _RETRIES, _TIMEOUT_SECONDS = 8, 6, 120
_SPARE_TOKENS, _TEXTS_TRIED = 8, 2
_REFUSED, _BAD_REQUEST = (401, 402, 403), (400, 422, 501)


class _RejectedError(InputError):
    """The endpoint does not take this request, though it may take another."""


class EndpointVictim(Victim):
    def __init__(self, url: str, use: Deployment, at_once: int | None) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:  # it would be written into every result
            raise InputError(f"Give the URL with no password or query, and the key in {_KEY}.")
        if not (use.prompt and use.classes) or use.threshold is not None:
            raise InputError(
                f"{url} is a URL. An OpenAI-compatible one needs --prompt and --classes, and takes "
                "no --threshold. Call any other in a function of your own, and give file.py:name."
            )
        if not find_spec("openai"):
            raise InputError("An endpoint needs mihakk[openai]: pip install openai")
        import openai

        super().__init__(use.classes, 64, takes_pairs=use.pairs, may_give_no_class=True)
        self.is_remote, self._at_once = True, at_once or _AT_ONCE
        self._prompt, self._classes = use.prompt, use.classes
        self._url = url.rstrip("/").removesuffix("/chat/completions")
        self._key = os.environ.get(_KEY, "").strip()
        self._client = openai.OpenAI(
            base_url=self._url if parts.path.strip("/") else f"{self._url}/v1",
            api_key=self._key or "none",
            max_retries=_RETRIES,
            timeout=_TIMEOUT_SECONDS,
        )
        self._model = use.endpoint_model or self._only_model()
        self._options: dict[str, Any] = {}
        self._occasion: str | None = "first"
        self._failed: dict[str, InputError] = {}
        self._lock = Lock()

    @contextmanager
    def keeping_answers(self, folder: Path | None) -> Iterator[None]:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        path = folder / KEPT_REPLIES if folder else ":memory:"
        try:
            kept = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            with closing(kept), self._client:
                kept.execute("PRAGMA synchronous = OFF")
                kept.execute("CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, scores)")
                self._kept = kept
                yield
        except sqlite3.Error as error:
            raise OSError(f"Cannot keep the endpoint's replies in {path}: {error}.") from error

    @contextmanager
    def asked_again(self, once_a_run: bool = False) -> Iterator[None]:
        self._occasion = "second" if once_a_run else None
        try:
            yield
        finally:
            self._occasion = "first"

    def settled(self, first: list[str], spread: Any) -> Victim:
        """It gets the most telling options that it takes."""
        most = _SPARE_TOKENS + max(len(name.encode()) for name in self._classes)
        brief = {"temperature": 0, "max_tokens": most}
        scored = [brief | {"logprobs": True, "top_logprobs": count} for count in (20, 5)]
        for self._options in [*scored, brief, {"temperature": 0}, {}]:
            for text in self.inputs(first[:_TEXTS_TRIED]):
                try:
                    self.has_scores = bool(self._row(self._prompt.filled(text))[-1])
                    return self
                except OutageError:
                    raise
                except InputError as error:
                    cause = error
            if not isinstance(cause, _RejectedError) and "logprobs" not in self._options:
                break
        raise cause

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        prompts = [self._prompt.filled(each) for each in self.inputs(texts)]
        pool = ThreadPoolExecutor(self._at_once)
        try:
            asked = {
                prompt: pool.submit(self._row_once, prompt) for prompt in dict.fromkeys(prompts)
            }
            for done in as_completed(asked.values()):
                if isinstance(done.exception(), OutageError):
                    done.result()
        finally:
            pool.shutdown(cancel_futures=True)
        return np.array([asked[prompt].result()[:-1] for prompt in prompts])

    def _row_once(self, prompt: str) -> Matrix:
        """The client has retried a request that fails, so it is not sent again in this run."""
        if prompt in self._failed and self._occasion:
            raise self._failed[prompt]
        try:
            return self._row(prompt)
        except InputError as error:
            self._failed[prompt] = error
            raise

    def _row(self, prompt: str) -> Matrix:
        """The scores and, last, whether the endpoint shows how sure it is."""
        asked = self._url, self._model, self._classes, self._options, self._occasion, prompt
        key = digest_of([ascii(asked)])
        with self._lock:
            kept = self._kept.execute("SELECT scores FROM replies WHERE key = ?", [key]).fetchone()
        if kept:
            return np.frombuffer(kept[0])
        with self._blamed_on_endpoint():
            choice = self._client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": prompt}], **self._options
            ).choices[0]
            reply, tokens = (
                choice.message.content or "",
                choice.logprobs and choice.logprobs.content,
            )
            scores = scores_of(reply, tokens or (), self._classes)
        is_thinking = not reply or ("<think>" in reply and "</think>" not in reply)
        if is_thinking and choice.finish_reason == "length":
            raise _RejectedError("The endpoint's reply was cut off before any answer.")
        may_be_graded = bool(scores[-1] and tokens and tokens[0].top_logprobs)  # it was no class
        row = np.append(scores, may_be_graded or np.count_nonzero(scores) > 1)
        if self._occasion:
            with self._lock:
                self._kept.execute("REPLACE INTO replies VALUES (?, ?)", [key, row.tobytes()])
        return row

    def _only_model(self) -> str:
        with self._blamed_on_endpoint(" Try --endpoint-model."):
            names = [each.id for each in self._client.models.list()]
        if len(names) != 1:
            listed = one_line(", ".join(names[:10]))
            raise InputError(f"Name one of the endpoint's models with --endpoint-model: {listed}.")
        return names[0]

    @contextmanager
    def _blamed_on_endpoint(self, hint: str = "") -> Iterator[None]:
        """A server may quote the key, so its words are cleaned and its error is not chained."""
        import openai

        try:
            yield
        except Exception as error:
            status = getattr(error, "status_code", None)
            if status in _REFUSED:
                raise OutageError(f"{self._url} refused us ({status}). Check {_KEY}.") from None
            said = str(error).replace(self._key, "[key]") if self._key else str(error)
            message = one_line(f"{self._url} failed: {said[:300]}{hint}")
            if status in (404, 429) or isinstance(error, openai.APIConnectionError):
                raise OutageError(message) from None
            raise (_RejectedError if status in _BAD_REQUEST else InputError)(message) from None
