"""A local language model as a classifier: the class that it finds likeliest after the prompt."""

import copy
from collections.abc import Sequence
from itertools import batched, groupby, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mihakk.data.pairs import TextInput
from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of
from mihakk.victims.decisions import Label, Matrix
from mihakk.victims.deployment import Deployment
from mihakk.victims.fingerprint import digest_of_model
from mihakk.victims.pretrained import load_language_model
from mihakk.victims.thresholds import ThresholdReader
from mihakk.victims.transformer import window_of
from mihakk.victims.victim import Victim

_BATCH_TOKENS = {"cpu": 2048}
_ACCELERATOR_BATCH_TOKENS = 32768
_CHECKED_TEXTS = 4


class LanguageModelVictim(Victim):
    def __init__(self, model: Any, use: Deployment, batch_size: int | None) -> None:
        if isinstance(model, str | Path):
            model = load_language_model(str(model))
        elif hasattr(model, "tokenizer"):  # a pipeline
            model = model.model, model.tokenizer
        if not (isinstance(model, tuple) and model[0].can_generate() and use.prompt):
            raise InputError("--prompt is for a language model, or the URL of one.")
        super().__init__(use.classes, round_size=256, takes_pairs=use.pairs)
        self._model, self._tokenizer, self._prompt = model[0].eval(), model[1], use.prompt
        self._batch_size = batch_size
        self._is_decoder = not self._model.config.is_encoder_decoder
        self._is_chat = self._is_decoder and bool(self._tokenizer.chat_template)
        self._spellings, self._class_starts = self._tokens_of(use.classes or [])
        self._read = ThresholdReader(self, self.log_probabilities, use.threshold, True)
        self._start: list[int] = []
        self._cache: Any = None

    @blamed_on_model()
    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        inputs = self.inputs(texts)
        return self._read(self.log_probabilities(inputs), inputs)

    def settled(self, first: list[str], spread: Any) -> Victim:
        """The prompt's fixed start is computed once, if the model's cache proves to allow it."""
        tried = self.inputs(["نص", "كلام آخر", "a"])
        places = zip(*map(self._encoded, tried), strict=False)
        start = [same[0] for same in takewhile(lambda t: len(set(t)) == 1, places)][:-1]
        if self._is_decoder and start:
            plain = self.log_probabilities(tried[:2] * 2, plainly=True)
            try:
                with torch.no_grad():
                    self._cache = self._run([start], use_cache=True).past_key_values
                self._start = start
                is_same = np.allclose(self.log_probabilities(tried[:2] * 2), plain, atol=0.01)
            except Exception:  # recurrent models keep a state that cannot be cut back
                is_same = False
            self._cache = self._cache if is_same else None
        return self

    def own_answers(self, texts: Sequence[str]) -> list[Label]:
        inputs = self.inputs(texts[:_CHECKED_TEXTS])
        return self.answers(self._read(self.log_probabilities(inputs, plainly=True), inputs))

    def digest(self) -> str:
        asked = self._encoded(self.inputs([""])[0]), self._spellings
        return digest_of([digest_of_model(self._model, self._tokenizer), repr(asked)])

    @torch.no_grad()
    def log_probabilities(self, inputs: Sequence[TextInput], plainly: bool = False) -> Matrix:
        """Only prompts of one length share a batch, so there is no padding to get wrong."""
        prompts = [self._encoded(each) for each in inputs]
        scores = np.empty((len(prompts), len(self._spellings)))
        room = _BATCH_TOKENS.get(self._model.device.type, _ACCELERATOR_BATCH_TOKENS)

        def kind(row: int) -> tuple[int, bool]:
            has_start = prompts[row][: len(self._start)] == self._start
            return len(prompts[row]), has_start and self._cache is not None and not plainly

        for (length, is_cached), rows in groupby(sorted(range(len(prompts)), key=kind), kind):
            score = self._from_cache if is_cached else self._from_scratch
            for part in batched(rows, self._batch_size or max(1, room // length), strict=False):
                scores[list(part)] = torch.stack(score([prompts[n] for n in part]), 1).cpu()
        return np.logaddexp.reduceat(scores, self._class_starts, axis=1)

    def _from_scratch(self, prompts: list[list[int]]) -> list[torch.Tensor]:
        scores = []
        for tokens in self._spellings:
            if self._is_decoder:
                whole = [prompt + tokens[:-1] for prompt in prompts]
                logits = self._run(whole, logits_to_keep=len(tokens), use_cache=False).logits
            else:
                logits = self._run(prompts, labels=self._tensor([tokens] * len(prompts))).logits
            scores.append(_likelihood(logits, tokens))
        return scores

    def _from_cache(self, prompts: list[list[int]]) -> list[torch.Tensor]:
        cache = copy.deepcopy(self._cache)
        cache.batch_repeat_interleave(len(prompts))
        rest = [prompt[len(self._start) :] for prompt in prompts]
        first = self._run(rest, past_key_values=cache, logits_to_keep=1).logits[:, -1:]
        scores = []
        for tokens in self._spellings:
            logits = first
            if len(tokens) > 1:
                later = self._run([tokens[:-1]] * len(rest), past_key_values=copy.deepcopy(cache))
                logits = torch.cat([first, later.logits], 1)
            scores.append(_likelihood(logits, tokens))
        return scores

    def _run(self, rows: list[list[int]], **options: Any) -> Any:
        return self._model(input_ids=self._tensor(rows), **options)

    def _tensor(self, rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor(rows, device=self._model.device)

    def _encoded(self, text: TextInput) -> list[int]:
        """As the whole prompt would be, but a text's special tokens are spelt out as text."""
        tokenizer, content = self._tokenizer, self._prompt.filled(text)
        whole = content
        if self._is_chat:
            chat = [{"role": "user", "content": content}]
            whole = tokenizer.apply_chat_template(
                chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        specials = (t.content for t in tokenizer.added_tokens_decoder.values() if t.special)
        has_special = any(special in content for special in specials)
        options = {"add_special_tokens": not self._is_chat, "verbose": False}
        if has_special and self._is_chat:
            head, found, tail = whole.partition(content.strip())
            if not found:
                raise InputError("The text holds one of the model's special tokens.")
            middle = tokenizer.encode(found, split_special_tokens=True, **options)
            tokens = tokenizer.encode(head, **options) + middle + tokenizer.encode(tail, **options)
        else:
            tokens = tokenizer.encode(whole, split_special_tokens=has_special, **options)
        if len(tokens) >= (window := window_of(self._model, tokenizer)):
            raise InputError(
                f"The prompt is past the model's {window:,} tokens. Truncate the text."
            )
        return list(tokens)

    def _tokens_of(self, names: list[str]) -> tuple[list[list[int]], list[int]]:
        """Each class as given and with a capital, and where each class's spellings start."""
        space = " " * (self._is_decoder and not self._is_chat)
        found: list[list[int]] = []
        starts = []
        for name in names:
            forms = [space + name, space + name[0].upper() + name[1:]]
            own = self._tokenizer(forms, add_special_tokens=False).input_ids
            if any(tokens in found for tokens in own):
                raise InputError("The model's tokenizer cannot tell these --classes apart.")
            starts.append(len(found))
            found += own[: 1 + (own[0] != own[1])]
        # A class that begins another could never lose to it, so it must also end the answer.
        end = [self._tokenizer.eos_token_id]
        return [own + end * (sum(t[: len(own)] == own for t in found) > 1) for own in found], starts


def _likelihood(logits: torch.Tensor, tokens: list[int]) -> torch.Tensor:
    shares = logits[:, -len(tokens) :].float().log_softmax(-1)
    return shares[:, range(len(tokens)), tokens].sum(1)
