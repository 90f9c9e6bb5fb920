"""How many queries an audit will make, and how long they will take."""

import sys
from statistics import fmean

from mihakk.arabic.words import arabic_words
from mihakk.attack.csf import PaperSearch
from mihakk.attack.draws import RandomDraws
from mihakk.attack.label_search import MOST_QUERIES, LabelSearch
from mihakk.attack.recipes import Recipe
from mihakk.attack.results import Example
from mihakk.auditing.run import Run
from mihakk.runs.progress import announce

_OWN_SECONDS = 2e-4  # that a search spends on a query
_CHECKS = 350  # queries, at most, on top of two for each result
_MOST_WORDS = 256


def announce_requests(run: Run) -> None:
    """Were every text attacked. Asking which are would cost requests."""
    queries = run.rows * fmean([_cost(run, example, True)[0] for example in _few(run)] or [0])
    expected = queries + 2 * run.rows * len(run.recipes) + min(_CHECKS, run.rows + 50)
    rounded = int(float(f"{expected:.2g}"))
    print(f"This should take about {rounded:,} requests in all.", file=sys.stderr, flush=True)


def announce_time(run: Run, attacks_done: int) -> None:
    model, few, seconds = run.model, _few(run), []
    scores = model.scores([example.text for example in few])
    for example in (each for each in few if each.text in scores):
        is_right = example.label in (None, model.answer(scores[example.text]))
        queries, length = _cost(run, example, is_right)
        seconds.append(queries * (_OWN_SECONDS + model.seconds_a_character * length))
    announce((run.rows - attacks_done / len(run.recipes)) * fmean(seconds or [0]))


def _few(run: Run) -> list[Example]:
    return run.sample[:: len(run.sample) // 32 + 1]


def _cost(run: Run, example: Example, is_attacked: bool) -> tuple[float, int]:
    """A text's queries, and how much of it the model reads."""
    start, end = run.model.engine.victim.visible(example.text)
    words = len(arabic_words(example.text[start:end]))
    recipes = (r for r in run.searches if is_attacked or getattr(r, "is_random", False))
    each = (_queries(recipe, words, run.settings.max_edits) for recipe in recipes)
    return sum(min(n, run.settings.query_budget or n) for n in each), end - start


def _queries(recipe: Recipe | str, words: int, max_edits: int | None) -> float:
    if isinstance(recipe, str):
        return 10 * words
    search = recipe.limited_to(max_edits).search
    if isinstance(search, RandomDraws):
        return search.draws
    if isinstance(search, PaperSearch):
        return 2 * words
    if isinstance(search, LabelSearch):
        return min(0.7 * MOST_QUERIES, 2 * words**2)
    return search.effort * (1.5 * min(words, _MOST_WORDS) + 8 * search.max_edits)
