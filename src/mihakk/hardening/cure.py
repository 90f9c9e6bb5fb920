"""The cure: a fold in the tokenizer, and then training on slips that the fold does not undo."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mihakk.arabic.folds import FOLDS
from mihakk.errors import InputError
from mihakk.hardening.adversary import Adversary
from mihakk.hardening.embeddings import learning_embeddings
from mihakk.hardening.training import Schedule, fine_tune
from mihakk.hardening.vocabulary import ARABIC, SAMPLE_TEXTS, Folded, fold_tokenizer, keeps_a_fold
from mihakk.victims.huggingface import TransformerVictim

_TRIAL_TEXTS = 400
# The share of a model's lead over always giving the commonest label that a fold must leave it
# before any training. Less means that the task or the tokenizer depends on exact spelling.
_LEAD_TO_KEEP = 0.7
_STEPS_WANTED = 200
_MOST_EPOCHS = 4
# Training on searched edits costs clean accuracy, which the mean of both models' weights regains.
_SHARE_TAKEN_BACK = 0.5


def predictions(model: Any, tokenizer: Any, texts: Sequence[str]) -> NDArray[np.intp]:
    victim, size = TransformerVictim(model, tokenizer), 1024
    parts = [victim.probabilities(texts[at : at + size], True) for at in range(0, len(texts), size)]
    return np.asarray(np.vstack(parts).argmax(axis=1))


def apply_fold(
    model: Any, tokenizer: Any, texts: Sequence[str], labels: Sequence[int], name: str
) -> tuple[str, Any]:
    """The fold's name and its tokenizer. `auto` is `safe`, if the model can bear it."""
    if not (tokenizer.is_fast and keeps_a_fold(model.config)):
        if name not in ("auto", "none"):
            cause = "is rebuilt by transformers 5" if tokenizer.is_fast else "has no fast form"
            raise InputError(f"This model's tokenizer {cause}, so it cannot keep a fold.")
        return "none", tokenizer
    if name != "auto":
        folded = fold_tokenizer(model, tokenizer, FOLDS[name], texts)
        folded.fit(model)
        return name, folded.tokenizer

    rows = Random(0).sample(range(len(texts)), min(len(texts), _TRIAL_TEXTS))
    trial, truth = [texts[row] for row in rows], [labels[row] for row in rows]
    was_right = predictions(model, tokenizer, trial) == truth
    lead = max(was_right.sum() - max(Counter(truth).values()), 0)
    folded = fold_tokenizer(model, tokenizer, FOLDS["safe"], texts)
    undo = Folded(tokenizer, folded.rows, model.get_input_embeddings().weight.data[folded.rows])
    folded.fit(model)
    is_right = predictions(model, folded.tokenizer, trial) == truth
    noise = math.sqrt((is_right != was_right).sum())
    if was_right.sum() - is_right.sum() <= (1 - _LEAD_TO_KEEP) * lead + noise:
        return "safe", folded.tokenizer
    undo.fit(model)
    return "none", tokenizer


def usual_epochs(rows: int) -> int:
    return min(math.ceil(_STEPS_WANTED * Schedule.batch_size / rows), _MOST_EPOCHS)


def usual_learning_rate(model: Any) -> float:
    """Wider models need smaller steps: this is 1e-4 for MiniLM and 5e-5 for BERT-base."""
    return float(min(1e-4 * 384 / model.get_input_embeddings().weight.shape[1], 1e-3))


def train_on_slips(
    model: Any,
    tokenizer: Any,
    texts: Sequence[str],
    labels: Sequence[int],
    schedule: Schedule,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> None:
    in_use = tokenizer(list(texts[:SAMPLE_TEXTS]), add_special_tokens=False, verbose=False)
    # Misspelt words fall apart into pieces that no clean text has.
    arabic = {row for piece, row in tokenizer.get_vocab().items() if ARABIC.search(piece)}
    rows = sorted(arabic.union(*in_use.input_ids))
    adversary = Adversary(model.get_input_embeddings(), tokenizer)
    with torch.random.fork_rng(devices=[]), learning_embeddings(model, rows):
        frozen = model.get_input_embeddings().weight
        starts = [(w, w.detach().clone()) for w in model.parameters() if w is not frozen]
        fine_tune(model, tokenizer, texts, labels, schedule, checkpoint, progress, adversary)
        for weight, start in starts:
            weight.data.lerp_(start, _SHARE_TAKEN_BACK)
