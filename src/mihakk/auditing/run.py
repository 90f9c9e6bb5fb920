"""Every example under every recipe."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from tqdm import tqdm

from mihakk.attack.defaults import DEFAULT_RECIPES, DEFAULT_SEED
from mihakk.attack.recipes import RECIPES, Recipe
from mihakk.attack.results import Result
from mihakk.attack.search import QueryFailed
from mihakk.attack.tasks import MAX_TEXT_CHARACTERS, Attacker, RecipeAttacker, attack_example
from mihakk.auditing.checks import sample_of
from mihakk.auditing.examples import Examples, check_counts, count_and_digest
from mihakk.auditing.model import Model
from mihakk.auditing.progress import Progress
from mihakk.data.labels import real_names
from mihakk.data.pairs import halves
from mihakk.errors import InputError
from mihakk.runs.progress import bar_settings
from mihakk.victims.decisions import Label
from mihakk.victims.victim import Victim

FORMAT_VERSION = 1


@dataclass
class Settings:
    recipes: Sequence[str | Recipe] = DEFAULT_RECIPES
    max_edits: int | None = None
    query_budget: int | None = None
    seed: int = DEFAULT_SEED
    precision: str = "full"
    batch_size: int | None = None
    fail_under: float | None = None
    baseline: str | None = None

    def __post_init__(self) -> None:
        check_counts(
            max_edits=self.max_edits, query_budget=self.query_budget, batch_size=self.batch_size
        )
        bar = self.fail_under
        if bar is not None and not (isinstance(bar, Real) and 0 <= float(bar) <= 1):
            raise InputError(f"--fail-under is a share from 0 to 1, not {bar!r}.")


class Run:
    def __init__(
        self, victim: Victim, examples: Examples, settings: Settings, second: Victim | None = None
    ) -> None:
        first_texts = examples.first_texts(16)
        sample = _askable(first_texts), lambda: _askable(examples.spread_texts(256))
        self.model = Model(victim := victim.settled(*sample), first_texts)
        examples.match_to(self.model.class_names, victim.is_multi_label)
        self.examples = examples
        self.rows, self.digest = count_and_digest(examples)
        self.sample = sample_of(examples, self.rows)
        self.settings = settings
        self.precision = "bf16" if victim.is_approximate else "full"
        self.second = Model(second.settled(*sample), first_texts) if second else None
        self._class_of_second = _align(self.second, self.model) if self.second else []
        self.recipes: dict[str, dict[str, Any]] = {}
        self._attackers: dict[str, Attacker] = {}
        self.has_earlier_edits = False
        self.searches: list[Recipe | str] = []
        self.needing_scores: list[str] = []
        for given in settings.recipes:
            recipe = RECIPES.get(given, given) if isinstance(given, str) else given
            if victim.has_scores:
                self._add(recipe)
            elif isinstance(recipe, Recipe) and (blind := recipe.without_scores()):
                self._add(blind)
            else:
                self.needing_scores.append(recipe if isinstance(recipe, str) else recipe.name)
        if self.needing_scores and tuple(settings.recipes) != DEFAULT_RECIPES:
            raise InputError(
                f"{self.needing_scores[0]} needs scores, and the model gives labels only. "
                "Use ar-natural, ar-spelling, ar-visual, ar-typos or ar-max."
            )

    def _add(self, recipe: str | Recipe) -> None:
        settings, engine = self.settings, self.model.engine
        self.searches.append(recipe)
        if isinstance(recipe, Recipe):
            recipe = recipe.limited_to(settings.max_edits)
            self.recipes[recipe.name] = recipe.record()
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

    def take_up(self, recorded: Mapping[str, Mapping[str, Any]]) -> None:
        """Results made with an earlier release's edits can be read, but nothing may join them."""
        for name in self.recipes.keys() & recorded.keys():
            if self.recipes[name].get("edits", 0) > recorded[name].get("edits", 0):
                self.has_earlier_edits = True
                del self.recipes[name]["edits"]
                self.recipes[name] |= {k: v for k, v in recorded[name].items() if k == "edits"}

    def identity(self) -> tuple[dict[str, Any], dict[str, Callable[[Any, Any], bool]]]:
        """What makes another run this one, and how to compare the parts that may be a bit off."""
        identity: dict[str, Any] = {
            "recipes": self.recipes,
            "seed": self.settings.seed,
            "query_budget": self.settings.query_budget,
            "precision": self.precision,
            "texts_and_labels": self.digest,
            "transfer_model_answers": None,
        }
        tests: dict[str, Callable[[Any, Any], bool]] = {}
        for role, model in ("model", self.model), ("transfer_model", self.second):
            if model:
                parts = model.identity(role, [example.text for example in self.sample])
                identity |= parts
                tests |= dict.fromkeys(parts, model.agree)
        return identity, tests

    def sampled(self, results: Iterable[Result]) -> Iterator[Result]:
        """Those of the first rows and of a quarter of the sample, which is enough to ask again."""
        rows = {*range(16), *(example.row for example in self.sample[::4])}
        return (result for result in results if result.row in rows)

    def results(self, kept: Progress, progress: bool = False) -> Iterator[Result]:
        """In the order in which they finish."""
        tasks = (
            attack_example(
                example, self.model.engine.victim, name, attacker, "draws" in self.recipes[name]
            )
            for example in self.examples
            for name, attacker in self._attackers.items()
            if not kept.is_done(example.row, name)
        )
        results = map(self._with_transfer, self.model.engine.run(tasks))
        results = map(_with_pairs, results) if self.examples.are_pairs else results
        total, bar = self.rows * len(self.recipes), bar_settings(progress)
        yield from tqdm(results, "attacking", total, unit="attack", initial=kept.count, **bar)

    def _with_transfer(self, result: Result) -> Result:
        if self.second is None or result.status != "flipped" or result.adversarial is None:
            return result
        try:
            scores = self.second.engine.probabilities([result.text, result.adversarial])
        except QueryFailed as failure:
            return replace(result, reason=f"not transferred: {failure}")
        before, after = map(self._as_ours, self.second.engine.victim.answers(scores))
        return replace(result, transfer_prediction=before, transfer_adversarial_prediction=after)

    def _as_ours(self, answer: Label) -> Label:
        ours = [*self._class_of_second, len(self._class_of_second)]  # and last, no class
        return tuple(sorted(ours[n] for n in answer)) if isinstance(answer, tuple) else ours[answer]


def _askable(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(text[:MAX_TEXT_CHARACTERS] for text in texts)) or ["نص"]


def _with_pairs(result: Result) -> Result:
    edited = halves(result.adversarial) if result.adversarial else ()
    return replace(result, pair=list(halves(result.text)), adversarial_pair=list(edited))


def _align(second: Model, first: Model) -> list[int]:
    """The first model's class for each of the second's: by name where both have names."""
    if second.engine.victim.is_multi_label != first.engine.victim.is_multi_label:
        raise InputError(
            "Of the attacked model and the one to transfer to, only one is multi-label."
        )
    theirs, ours = real_names(second.class_names), real_names(first.class_names)
    if theirs and ours and sorted(theirs) == sorted(ours):
        return [ours.index(name) for name in theirs]
    if (theirs and ours) or len(second.class_names) != len(first.class_names):
        raise InputError(
            f"The model to transfer to has the classes {', '.join(second.class_names)}, and the "
            f"attacked one has {', '.join(first.class_names)}. They must be the same."
        )
    return list(range(len(first.class_names)))
