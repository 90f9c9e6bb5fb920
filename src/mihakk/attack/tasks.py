"""One text under one recipe, as a task for the engine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.words import Word, arabic_words
from mihakk.attack.engine import Request, Task
from mihakk.attack.recipes import Recipe
from mihakk.attack.results import Example, Result
from mihakk.attack.search import (
    NOTHING_TO_EDIT,
    Board,
    Draft,
    QueryFailed,
    Site,
    class_answer,
    is_probe,
    visible_sites,
)
from mihakk.data.pairs import BETWEEN
from mihakk.victims.decisions import Label, Matrix
from mihakk.victims.victim import Victim

# Three times the longest of 11,000 real book reviews.
MAX_TEXT_CHARACTERS = 50_000

# Continues from a text that the model gets right, given the model's probabilities for it.
Attacker = Callable[[Result, Matrix], Task[Result]]


def attack_example(
    example: Example, victim: Victim, recipe: str, attacker: Attacker, is_random: bool = False
) -> Task[Result]:
    """What every recipe shares: the first query, and the rows that cannot be attacked.

    Random slips also put some wrong answers right, so those rows get their draws too.
    """
    result = Result(example.row, recipe, example.text, example.label, "error", reason=example.fault)
    if len(example.text) > MAX_TEXT_CHARACTERS:
        reason = f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters; truncate it"
        return replace(result, text=example.text[:MAX_TEXT_CHARACTERS], reason=reason)
    if example.fault:
        return result
    try:
        probabilities = yield Request([example.text])
    except QueryFailed as failure:
        if example.text.strip():
            return replace(result, reason=str(failure))
        return replace(result, status="untested", reason=NOTHING_TO_EDIT)
    (prediction,) = victim.answers(probabilities)
    if victim.is_no_class(prediction):
        return replace(result, status="no_class", prediction=prediction, queries=1)
    label = prediction if example.label is None else example.label
    result = replace(result, label=label, prediction=prediction, queries=1)
    if prediction != label and not is_random:
        return replace(result, status="skipped")
    try:
        done = yield from attacker(result, probabilities)
    except QueryFailed as failure:
        return replace(result, reason=str(failure))
    if prediction != label:
        return replace(result, status="skipped", draws=done.draws, queries=done.queries)
    if victim.is_no_class(done.adversarial_prediction):
        return replace(done, status="no_class")
    return done


@dataclass(kw_only=True)
class SlipBoard(Board):
    words: dict[int, Word]
    recipe: Recipe

    def edits_at(self, site: Site) -> list[Edit]:
        return self.recipe.edits_of(self.words[site.start])


@dataclass(frozen=True)
class RecipeAttacker:
    recipe: Recipe
    victim: Victim
    seed: int
    query_budget: int | None = None

    def __call__(self, result: Result, original: Matrix) -> Task[Result]:
        text, (label,), queries = result.text, self.victim.answers(original), 1
        predictions: dict[frozenset[Edit], Label] = {}
        try:
            asking = self.recipe.search(self._board(text, original, label))
            ask = next(asking)
            while True:
                queries += len(ask.drafts)
                try:
                    rows = yield Request([self._edited(text, d) for d in ask.drafts], ask.exact)
                except QueryFailed as failure:
                    ask = asking.throw(failure)
                    continue
                exact = ask.exact or not self.victim.is_approximate
                for draft, prediction in zip(ask.drafts, self.victim.answers(rows), strict=True):
                    if exact and prediction != label and not is_probe(draft):
                        predictions[frozenset(draft)] = prediction
                ask = asking.send([class_answer(row, label, exact=exact) for row in rows])
        except StopIteration as finished:
            draft, doubt, draws = finished.value
        answers = [predictions.get(frozenset(draw), label) for draw in draws]
        result = replace(result, queries=queries, draws=answers)
        if not draft and not draws:
            return replace(result, status="untested", reason=doubt)
        return result.after(draft, predictions.get(frozenset(draft), label), doubt)

    def _edited(self, text: str, draft: Draft) -> str:
        """A probe may cut across a pair, whose halves must each stay where they are."""
        if self.victim.takes_pairs:
            draft = tuple(
                edit._replace(after=edit.after + BETWEEN * (BETWEEN in edit.before))
                for edit in draft
            )
        return apply_edits(text, draft)

    def _board(self, text: str, original: Matrix, label: Label) -> Board:
        words = {word.start: word for word in arabic_words(text)}
        visible = self.victim.visible(text)
        return SlipBoard(
            text=text,
            sites=visible_sites([Site(word.start, word.end) for word in words.values()], visible),
            visible=visible,
            original=class_answer(original[0], label),
            classes=2 if self.victim.is_multi_label else original.shape[1],
            seed=self.seed,
            budget=(self.query_budget or math.inf) - 1,
            words=words,
            recipe=self.recipe,
        )
