"""The tests of an audit itself: that it asks the deployed model, and that the answers mean much."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from mihakk.attack.results import Example, Result
from mihakk.attack.tasks import MAX_TEXT_CHARACTERS
from mihakk.auditing.model import NEAR_TIE, ROUNDING, Model
from mihakk.errors import blamed_on_model
from mihakk.runs.checks import beats_a_constant, labels_fit
from mihakk.runs.verdict import Check
from mihakk.victims.decisions import Label, trailing

_SAMPLE_ROWS, _MOST_SETS = 256, 5000
_TIPPED_SHARE = 0.1
_ENOUGH_TO_VARY = 20  # fewer texts may well be of one class


def sample_of(examples: Iterable[Example], count: int) -> list[Example]:
    """Spread over all `count` rows, since files are often sorted by label."""
    rows = set(np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), False).tolist())
    chosen = (example for place, example in enumerate(examples) if place in rows)
    return [e for e in chosen if not e.fault and 0 < len(e.text) <= MAX_TEXT_CHARACTERS]


def gives_its_own_answers(model: Model) -> Check:
    name, probes = "own_answers", model.probes
    with blamed_on_model("when asked as its users ask it"):
        own = model.engine.victim.own_answers(list(probes))
    if own is None:
        return Check(name, None, "There is one way to ask the model, so our answers are its own.")
    pairs = zip(probes.values(), own, strict=False)
    differing = sum(trailing(scores, answer) > ROUNDING for scores, answer in pairs)
    if not differing:
        return Check(name, True, f"Our answers are the model's own on all {len(own)} test texts.")
    return Check(
        name,
        False,
        f"The model's scores disagree with its own answers on {differing} of {len(own)} texts.",
        "Give a function whose highest score is the answer that the deployed model gives.",
    )


def answers_the_same(model: Model, results: Iterable[Result] | None = None) -> Check:
    """Asks again about the probes, and about each result's text before and after its edits."""
    first = {text: model.answer(scores) for text, scores in model.probes.items()}
    leads = [model.trailing(again, first[text]) for text, again in model.probes_again.items()]
    if results is not None:
        with model.engine.asking_again(once_a_run=True):
            leads += _leads_lost(model, results)
    changed = np.count_nonzero(leads)
    holds = bool(leads) and _is_jitter(leads)
    return Check(
        "same_twice",
        bool(holds),
        f"The model {'answers' if holds else 'does not answer'} the same twice: {changed:,} of "
        f"{len(leads):,} answers changed when it was asked again.",
        "" if holds else "Turn off dropout or sampling, pin its version, and use a new --out.",
    )


def is_the_model_of(model: Model, results: Iterable[Result]) -> bool:
    leads = _leads_lost(model, results)
    return (
        max(leads, default=0) <= NEAR_TIE if model.engine.victim.has_scores else _is_jitter(leads)
    )


def _is_jitter(leads: list[float]) -> bool:
    is_few = np.count_nonzero(leads) <= 1 + _TIPPED_SHARE * len(leads)
    return bool(max(leads, default=0) <= NEAR_TIE and is_few)


def _leads_lost(model: Model, results: Iterable[Result]) -> list[float]:
    """By how much each recorded answer now trails the best, in probability."""
    recorded = (
        (text, answer)
        for r in results
        for text, answer in ((r.text, r.prediction), (r.adversarial, r.adversarial_prediction))
        if text and answer is not None
    )
    leads: list[float] = []
    while part := list(islice(recorded, model.engine.victim.round_size)):
        now = model.scores([text for text, _ in part])
        leads += [model.trailing(now[text], answer) for text, answer in part if text in now]
    return leads


def tells_classes_apart(
    model: Model, labels: Sequence[Label] | None, answers: Sequence[Label], has_flips: bool = False
) -> list[Check]:
    """Where the labels cannot show it, the model must at least not give one answer to all."""
    if labels is not None and len(set(labels)) > 1:
        truth, given = _numbered(labels, answers)
        return [beats_a_constant(truth, given), labels_fit(truth, given)]
    probes = np.array(list(model.probes.values()))
    varies = has_flips or len({*answers, *map(model.answer, probes)}) > 1
    if not varies:  # the texts may all be of one class
        from mihakk.attack.sample import sample_reviews

        others = model.scores(sample_reviews("test")[0]).values()
        varies = any(model.answer(scores) != model.answer(probes[0]) for scores in others)
    fit = Check("labels_fit", None, "There are no labels of two classes to compare answers with.")
    if varies:
        return [Check("beats_a_constant", True, "The model's answer varies with the text."), fit]
    is_too_few = not labels and len(answers) < _ENOUGH_TO_VARY
    holds = None if is_too_few and np.ptp(probes, axis=0).any() else False
    detail = f"The model gave one answer to all {len(answers):,} texts, as a constant would."
    return [Check("beats_a_constant", holds, detail, "Add texts of another class."), fit]


def _numbered(labels: Sequence[Label], answers: Sequence[Label]) -> list[list[int]]:
    """A set of labels counts as a class. The rarest count as one, to keep the tables small."""
    common = sorted(answer for answer, _ in Counter([*labels, *answers]).most_common(_MOST_SETS))
    numbers = {answer: number for number, answer in enumerate(common)}
    return [[numbers.get(each, len(numbers)) for each in side] for side in (labels, answers)]


def checks_on_sample(model: Model, sample: Sequence[Example]) -> list[Check]:
    scores = model.scores([example.text for example in sample])
    answered = [example for example in sample if example.text in scores]
    labels = [example.label for example in answered if example.label is not None]
    return tells_classes_apart(model, labels, [model.answer(scores[e.text]) for e in answered])
