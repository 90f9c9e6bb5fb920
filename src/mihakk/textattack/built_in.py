"""TextAttack's own recipes, run by TextAttack on an audit's model."""

import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import SequenceMatcher
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np
import textattack
from textattack.attack_args import ATTACK_RECIPE_NAMES
from textattack.constraints.overlap import MaxWordsPerturbed
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import ModelWrapper

from mihakk.arabic.edit import Edit, edit_between
from mihakk.attack.engine import Engine, Task
from mihakk.attack.results import Result
from mihakk.attack.search import NOTHING_TO_EDIT, TOO_FEW_QUERIES, QueryFailed
from mihakk.errors import InputError
from mihakk.victims.decisions import Label, Matrix, agreement

_PIECES = re.compile(r"\w+|\W")


class EngineWrapper(ModelWrapper):
    def __init__(self, engine: Engine) -> None:
        self.model = engine
        self.label: Label | None = None

    def __call__(self, text_input_list: list[str]) -> Matrix:
        """A set of labels is shown as two classes: any other set, and the one under attack."""
        rows = self.model.probabilities(text_input_list)
        if not isinstance(self.label, tuple):
            return rows
        weakest = np.array([agreement(row, self.label).min() for row in rows])
        return np.column_stack([1 - weakest, weakest])


class BuiltInAttacker:
    """`max_edits` limits the words that the recipe may change."""

    def __init__(
        self, name: str, engine: Engine, max_edits: int | None, seed: int, budget: int | None
    ) -> None:
        self._seed, self._wrapper = seed, EngineWrapper(engine)
        self._attack = _build(name, self._wrapper, max_edits)
        goal = self._attack.goal_function
        goal.batch_size = engine.victim.round_size
        goal.query_budget = budget or goal.query_budget

    def __call__(self, result: Result, original: Matrix) -> Task[Result]:
        yield from ()  # TextAttack calls the model itself
        engine, self._wrapper.label = self._wrapper.model, result.label
        label = 1 if engine.victim.is_multi_label else result.label
        if engine.victim.is_multi_label:
            self._attack.goal_function.clear_cache()
        try:
            with _seeded(f"{self._seed}:{result.text}"):
                outcome = self._attack.attack(result.text, label).perturbed_result
        except QueryFailed, InputError:
            raise
        except ImportError as error:  # it would fail on every row
            raise InputError(f"TextAttack cannot run {result.recipe} here: {error}") from error
        except Exception as error:
            return replace(result, reason=f"TextAttack raised {type(error).__name__}: {error}")
        result = replace(result, queries=outcome.num_queries)
        doubt = NOTHING_TO_EDIT if outcome.num_queries == 1 else None
        if outcome.num_queries >= self._attack.goal_function.query_budget:
            doubt = TOO_FEW_QUERIES
        edits = word_edits(result.text, outcome.attacked_text.text)
        (answer,) = engine.victim.answers(engine.probabilities([outcome.attacked_text.text]))
        return result.after(edits, answer, doubt)


def _build(name: str, wrapper: ModelWrapper, max_edits: int | None) -> Any:
    if name not in ATTACK_RECIPE_NAMES:
        known = ", ".join(sorted(ATTACK_RECIPE_NAMES))
        raise InputError(f"Unknown recipe {name!r}. Choose from {known}.")
    recipe: Any = reduce(getattr, ATTACK_RECIPE_NAMES[name].split(".")[1:], textattack)
    has_own_limit = name == "pruthi" and max_edits
    logger, level = textattack.shared.logger, textattack.shared.logger.level
    logger.setLevel("ERROR")  # it cannot tell that our wrapper is a classifier, and says so
    try:
        attack = recipe.build(
            wrapper, **({"max_num_word_swaps": max_edits} if has_own_limit else {})
        )
        for constraint in attack.pre_transformation_constraints:
            getattr(constraint, "stopwords", None)  # fail now, and not on every row
    except Exception as error:
        raise InputError(f"TextAttack cannot build {name} here: {error}") from error
    finally:
        logger.setLevel(level)
    if not isinstance(attack.goal_function, UntargetedClassification) or not attack.is_black_box:
        raise InputError(f"{name} is not a black-box attack on a classifier's answer.")
    if max_edits and not has_own_limit:
        attack.constraints.append(MaxWordsPerturbed(max_num_words=max_edits))
    return attack


@contextmanager
def _seeded(seed: str) -> Iterator[None]:
    """Built-ins draw from the global generators, which would make a row depend on earlier ones."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed.encode(errors="surrogatepass"))
    np.random.seed(random.getrandbits(32))
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def word_edits(before: str, after: str) -> list[Edit]:
    """One edit for each word that differs."""
    old, new = _PIECES.findall(before), _PIECES.findall(after)
    starts = [0, *accumulate(map(len, old))]
    if len(old) == len(new):
        blocks = [(i, i + 1, i, i + 1) for i in range(len(old)) if old[i] != new[i]]
    else:
        opcodes = SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes()
        blocks = [(a, b, c, d) for tag, a, b, c, d in opcodes if tag != "equal"]
    return [
        edit_between("".join(old[a:b]), "".join(new[c:d]), "built-in", starts[a])
        for a, b, c, d in blocks
    ]
