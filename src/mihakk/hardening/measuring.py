"""What is measured on the held-out rows, before hardening and after."""

from itertools import compress
from random import Random
from typing import Any

from mihakk.arabic.natural import draw_slips
from mihakk.arabic.words import arabic_words
from mihakk.attack.defaults import HardeningOptions
from mihakk.attack.results import STATUSES, Example
from mihakk.auditing.examples import examples_of
from mihakk.auditing.progress import Progress
from mihakk.auditing.run import Run
from mihakk.auditing.summary import summarise
from mihakk.errors import blamed_on_model
from mihakk.hardening.cure import predictions
from mihakk.hardening.judges import settings_of
from mihakk.hardening.training import has_bf16
from mihakk.runs.rates import Rate, rate
from mihakk.victims.huggingface import TransformerVictim

_MOST_SLIPS = 20_000
_KEPT = ("rows", *STATUSES, "accuracy_under_attack", "flip_rate")


def measure(
    model: Any, tokenizer: Any, held_out: list[Example], options: HardeningOptions, progress: bool
) -> dict[str, Any]:
    texts, labels = [e.text for e in held_out], [e.label for e in held_out]
    with blamed_on_model():
        is_right = predictions(model, tokenizer, texts) == labels
    victim = TransformerVictim(model, tokenizer, bf16=has_bf16(model.device))
    victim.class_names = None  # the labels are class numbers by now
    examples = examples_of(texts[: options.attack_rows], labels[: options.attack_rows], None, None)
    judges = [settings_of(name, options.max_edits, options.seed) for name in options.recipes]
    runs = [Run(victim, examples, settings) for settings in judges]
    recipes = {}
    for run in runs:
        results = sorted(run.results(Progress(), progress), key=lambda result: result.row)
        for name, each in summarise(results, run.recipes, run.model.class_names).items():
            standing = [result.standing for result in results]
            recipes[name] = {key: each[key] for key in _KEPT} | {"standing": standing}
    return {
        "accuracy": rate(is_right.sum(), len(texts)),
        "wrong_rows": sorted(example.row for example in compress(held_out, ~is_right)),
        "slips_undone": slips_undone(tokenizer, texts),
        "recipes": recipes,
    }


def slips_undone(tokenizer: Any, texts: list[str]) -> Rate:
    """Of real slips in `texts`, those that leave the tokens as they were, and so cannot tell."""
    rng, pairs = Random(0), []
    for text in texts:
        for word in arabic_words(text):
            for edit in draw_slips([word], rng):
                joined = f"{word.text} {word.joins}", word.text + word.joins
                pairs.append(joined if edit.joins_words else (word.text, word.after(edit)))
        if len(pairs) >= _MOST_SLIPS:
            break
    if not pairs:
        return rate(0, 0)
    right, slipped = (
        tokenizer([f" {pair[side]}" for pair in pairs], verbose=False).input_ids for side in (0, 1)
    )
    return rate(sum(a == b for a, b in zip(right, slipped, strict=True)), len(pairs))
