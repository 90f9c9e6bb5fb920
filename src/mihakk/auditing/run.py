"""Every example under every recipe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mihakk.attack.defaults import DEFAULT_RECIPES, DEFAULT_SEED
from mihakk.attack.engine import Engine, Request
from mihakk.attack.recipes import RECIPES, Recipe
from mihakk.attack.results import Result
from mihakk.attack.search import QueryFailed
from mihakk.attack.tasks import MAX_TEXT_CHARACTERS, Attacker, RecipeAttacker, attack_example
from mihakk.auditing.examples import Examples, count_and_digest
from mihakk.data.labels import real_names
from mihakk.errors import InputError
from mihakk.victims.victim import Victim


@dataclass(frozen=True)
class Settings:
    recipes: Sequence[str | Recipe] = DEFAULT_RECIPES
    max_edits: int | None = None
    query_budget: int | None = None
    seed: int = DEFAULT_SEED


class Model:
    """A victim that has answered its first texts, which shows what classes it has."""

    def __init__(self, victim: Victim, first_texts: list[str]) -> None:
        self.engine = Engine(victim)
        texts = [text[:MAX_TEXT_CHARACTERS] for text in first_texts] or ["نص"]
        replies = self.engine.answer([Request([text]) for text in texts])
        # Stands for the weights, whatever file or service they live in.
        self.first_answers = [
            None if isinstance(r, QueryFailed) else r[0].tolist() for r in replies
        ]
        classes = len(next(filter(None, self.first_answers), []))
        if not classes:
            raise InputError(f"The model scored none of the first {len(texts)} texts. {replies[0]}")
        self.class_names = victim.class_names or [str(index) for index in range(classes)]
        if len(self.class_names) != classes:
            raise InputError(f"The model has {len(self.class_names)} classes but {classes} scores.")


class Run:
    def __init__(
        self, victim: Victim, examples: Examples, settings: Settings, second: Victim | None = None
    ) -> None:
        first_texts = examples.first_texts(16)
        self.model = Model(victim, first_texts)
        examples.match_to(self.model.class_names)
        self.examples = examples
        self.rows, self.digest = count_and_digest(examples)
        self.settings = settings
        self.second = Model(second, first_texts) if second else None
        self._class_of_second = _align(self.second, self.model) if self.second else []
        self.recipes: dict[str, dict[str, Any]] = {}
        self._attackers: dict[str, Attacker] = {}
        for recipe in settings.recipes:
            self._add(RECIPES.get(recipe, recipe) if isinstance(recipe, str) else recipe)

    def _add(self, recipe: str | Recipe) -> None:
        settings, engine = self.settings, self.model.engine
        if isinstance(recipe, Recipe):
            recipe = recipe.limited_to(settings.max_edits)
            self.recipes[recipe.name] = {
                "max_edits": recipe.search.max_edits,
                "stops_at_first_flip": recipe.stops_at_first_flip,
            }
            self._attackers[recipe.name] = RecipeAttacker(
                recipe, engine.victim, settings.seed, settings.query_budget
            )
            return
        # Imported late, as TextAttack takes many seconds to load.
        from mihakk.textattack.built_in import BuiltInAttacker

        self.recipes[recipe] = {"max_edits": settings.max_edits, "stops_at_first_flip": True}
        self._attackers[recipe] = BuiltInAttacker(
            recipe, engine, settings.max_edits, settings.seed, settings.query_budget
        )

    def results(self, is_done: Callable[[int, str], bool] = lambda *_: False) -> Iterator[Result]:
        """In the order in which they finish."""
        tasks = (
            attack_example(example, name, attacker)
            for example in self.examples
            for name, attacker in self._attackers.items()
            if not is_done(example.row, name)
        )
        return map(self._with_transfer, self.model.engine.run(tasks))

    def _with_transfer(self, result: Result) -> Result:
        if self.second is None or result.status != "flipped" or result.adversarial is None:
            return result
        try:
            scores = self.second.engine.probabilities([result.text, result.adversarial])
        except QueryFailed as failure:
            return replace(result, reason=f"not transferred: {failure}")
        before, after = (self._class_of_second[index] for index in scores.argmax(axis=1))
        return replace(result, transfer_prediction=before, transfer_adversarial_prediction=after)


def _align(second: Model, first: Model) -> list[int]:
    """The first model's class for each of the second's: by name where both have names."""
    theirs, ours = real_names(second.class_names), real_names(first.class_names)
    if theirs and ours and sorted(theirs) == sorted(ours):
        return [ours.index(name) for name in theirs]
    if (theirs and ours) or len(second.class_names) != len(first.class_names):
        raise InputError(
            f"The model to transfer to has the classes {', '.join(second.class_names)}, and the "
            f"attacked one has {', '.join(first.class_names)}. They must be the same."
        )
    return list(range(len(first.class_names)))
