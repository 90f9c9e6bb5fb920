"""Misspelt copies of training texts: ordinary slips, and a few that the gradient says will hurt."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.natural import draw_slips
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import Span, Word, arabic_words

_WORDS_SEARCHED = 8
# Many more hide the label altogether, and the model learns to give one answer.
_MOST_SEARCHED_EDITS = 3


class _Variants(NamedTuple):
    """The tokens of a word, and then of each of its `edits`, in one row cut at `starts`."""

    edits: list[Edit]
    tokens: Tensor
    starts: Tensor


class Adversary:
    def __init__(self, embeddings: torch.nn.Module, tokenizer: Any) -> None:
        self._embeddings, self._tokenizer = embeddings, tokenizer
        self._variants = lru_cache(maxsize=2**14)(self._variants_of)

    @torch.no_grad()
    def __call__(self, text: str, spans: Sequence[Span], gradient: Tensor, rng: Random) -> str:
        """`gradient` points to a wrong answer, from the embedding of each token in `spans`."""
        words = arabic_words(text)
        if not words:
            return text
        pulls, weights = _by_word(words, spans, gradient, rng)
        found = []
        for index in weights.argsort(descending=True, stable=True)[:_WORDS_SEARCHED].tolist():
            edits, tokens, starts = self._variants(words[index].text)
            if edits:
                harm = self._embeddings(tokens.to(pulls.device)).float() @ pulls[index]
                harms = np.add.reduceat(np.append(harm.cpu().numpy(), 0), starts.numpy())
                edit = edits[harms[1:].argmax()]
                moved = edit._replace(start=words[index].start + edit.start)
                found.append((harms[1:].max() - harms[0], index, moved))
        worst = sorted(found, reverse=True)[: rng.randint(1, _MOST_SEARCHED_EDITS)]
        searched = {index: edit for _, index, edit in worst}
        others = (word for index, word in enumerate(words) if index not in searched)
        return apply_edits(text, [*searched.values(), *draw_slips(others, rng)])

    def _variants_of(self, text: str) -> _Variants:
        """An edit that the tokenizer undoes would teach nothing, so it is left out."""
        word = Word(0, text)
        edits = slips_of(word, "max")
        spellings = [f" {spelt}" for spelt in (text, *map(word.after, edits))]
        own, *others = self._tokenizer(spellings, add_special_tokens=False, verbose=False).input_ids
        distinct = {tuple(row): e for row, e in zip(others, edits, strict=True) if row != own}
        rows = [own, *distinct]
        starts = torch.tensor([0, *accumulate(map(len, rows[:-1]))])
        return _Variants(list(distinct.values()), torch.tensor([*chain(*rows)]).long(), starts)


def _by_word(
    words: list[Word], spans: Sequence[Span], gradient: Tensor, rng: Random
) -> tuple[Tensor, Tensor]:
    """Each word's mean gradient and its weight. Where no token can be placed, they are random."""
    pulls = gradient.new_zeros(len(words), gradient.shape[1])
    if not spans or not gradient.any():
        chance = torch.Generator(pulls.device).manual_seed(rng.getrandbits(63))
        return pulls.normal_(generator=chance), pulls[:, 0]
    starts, ends = np.array(spans).T
    owners = np.searchsorted([word.end for word in words], starts, "right").clip(max=len(words) - 1)
    first, last = np.array([(word.start, word.end) for word in words])[owners].T
    inside = (ends > first) & (starts < last)
    index = torch.from_numpy(owners[inside]).to(gradient.device)
    gradient = gradient[: len(spans)][torch.from_numpy(inside)]
    counts = torch.bincount(index, minlength=len(words)).clamp(min=1)
    weights = pulls[:, 0].clone().index_add_(0, index, gradient.norm(dim=1))
    return pulls.index_add_(0, index, gradient) / counts[:, None], weights
