"""One example of a TextAttack attack, as our searches see it."""

import copy
from typing import Any

from textattack.goal_function_results import GoalFunctionResultStatus
from textattack.goal_functions import TargetedClassification, UntargetedClassification
from textattack.shared import AttackedText

from mihakk.arabic.edit import Edit, edit_between
from mihakk.arabic.words import Span
from mihakk.attack.search import (
    Answer,
    Board,
    Draft,
    QueryFailed,
    Search,
    Site,
    class_answer,
    is_probe,
    visible_sites,
)
from mihakk.textattack.edited_text import EditedText
from mihakk.textattack.goal import truncates_like_stock
from mihakk.victims.transformer import visible_span


class AttackBoard(Board):
    def __init__(self, host: Any, initial_result: Any, seed: int) -> None:
        self._host = host
        self._goal = goal = host.goal_function
        self._original: EditedText = initial_result.attacked_text
        self._results: dict[frozenset[Edit], Any] = {frozenset(): initial_result}
        self._offers: dict[Edit, tuple[int, Any]] = {}
        _, indices = host.get_indices_to_order(self._original)
        self._index_of = {
            Site(start, end, index in self._original.arabic_words_at): index
            for index in sorted(indices)
            for start, end in [self._original.spans[index]]
        }
        visible = self._visible_span()
        super().__init__(
            text=self._original.text,
            sites=visible_sites(list(self._index_of), visible),
            visible=visible,
            original=self._answer(initial_result),
            classes=len(initial_result.raw_output) if self._classifies(initial_result) else 2,
            seed=seed,
            budget=goal.query_budget - goal.num_queries,
        )

    def play(self, search: Search) -> tuple[Any, str | None]:
        """The goal function's result for the search's last word, and the search's doubt."""
        asking = search(self)
        try:
            ask = next(asking)
            while True:
                try:
                    answers = self._score(ask.drafts)
                except Exception as error:
                    try:
                        ask = asking.throw(QueryFailed())
                    except QueryFailed:
                        raise error from None
                else:
                    ask = asking.send(answers)
        except StopIteration as finished:
            draft, doubt, _ = finished.value
        return copy.copy(self._results[frozenset(draft)]), doubt

    def edits_at(self, site: Site) -> list[Edit]:
        index = self._index_of[site]
        variants = self._host.get_transformations(
            self._original, original_text=self._original, indices_to_modify=[index]
        )
        edits = []
        for variant in variants:
            made = list(getattr(variant, "latest_edits", ()))
            edit = made[0] if len(made) == 1 else edit_between(self.text, variant.text, "word-swap")
            self._offers[edit] = index, variant.attack_attrs.get("last_transformation")
            edits.append(edit)
        return sorted(set(edits))

    def permitted(self, made: Draft, edits: list[Edit]) -> list[Edit]:
        edits = super().permitted(made, edits)
        if not made or not edits:
            return edits
        current = self._original.edited(made)
        open_words = set(self._host.get_indices_to_order(current)[1])
        variants = {}
        for edit in edits:
            index, transformation = self._offers[edit]
            if index in open_words:
                variants[edit] = variant = self._original.edited((*made, edit))
                variant.attack_attrs.update(
                    previous_attacked_text=current,
                    newly_modified_indices={index},
                    last_transformation=transformation,
                )
        kept = self._host.filter_transformations(
            list(variants.values()), current, original_text=self._original
        )
        kept_texts = {variant.text for variant in kept}
        return [edit for edit, variant in variants.items() if variant.text in kept_texts]

    def _score(self, drafts: list[Draft]) -> list[Answer]:
        results, _ = self._host.get_goal_results([self._text_of(draft) for draft in drafts])
        for draft, result in zip(drafts, results, strict=False):
            # A probe may meet the goal too, but it is never an adversarial example.
            if not is_probe(draft):
                self._results[frozenset(draft)] = result
        return [self._answer(result) for result in results]

    def _text_of(self, draft: Draft) -> AttackedText:
        if is_probe(draft):
            return AttackedText(self._original.inputs_after(draft))
        return self._original.edited(draft)

    def _classifies(self, result: Any) -> bool:
        is_known = isinstance(self._goal, UntargetedClassification | TargetedClassification)
        return is_known and len(result.raw_output) > 1

    def _answer(self, result: Any) -> Answer:
        meets_goal = result.goal_status == GoalFunctionResultStatus.SUCCEEDED
        if not self._classifies(result):
            return Answer(1 - float(result.score), 1 - float(result.score), meets_goal)
        target = getattr(self._goal, "target_class", None)
        answer = class_answer(result.raw_output, result.ground_truth_output, target)
        return answer._replace(meets_goal=meets_goal)

    def _visible_span(self) -> Span:
        wrapper, text = self._goal.model, self._original.tokenizer_input
        if truncates_like_stock(wrapper) and isinstance(text, str):
            return visible_span(wrapper.model, wrapper.tokenizer, text)
        return 0, len(self._original.text)
