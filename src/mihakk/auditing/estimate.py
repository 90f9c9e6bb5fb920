"""How many queries an audit will make, and how long they will take."""

import sys
from statistics import fmean

from mihakk.arabic.words import arabic_words
from mihakk.attack.csf import PaperSearch
from mihakk.attack.draws import RandomDraws
from mihakk.attack.label_search import MOST_QUERIES, LabelSearch
from mihakk.attack.recipes import Recipe
from mihakk.auditing.run import Run
from mihakk.runs.progress import announce

_OWN_SECONDS = 2e-4  # that a search spends on a query
_CHECKS = 350  # queries, at most, on top of two for each result
_MOST_WORDS = 256


def announce_requests(run: Run) -> None:
    queries = run.rows * fmean([*(queries for queries, _ in _costs(run))] or [0])
    expected = queries + 2 * run.rows * len(run.recipes) + min(_CHECKS, run.rows + 50)
    rounded = int(float(f"{expected:.2g}"))
    print(f"This should take about {rounded:,} requests in all.", file=sys.stderr, flush=True)


def announce_time(run: Run, attacks_done: int) -> None:
    pace, left = run.model.seconds_a_character, run.rows - attacks_done / len(run.recipes)
    costs = [queries * (_OWN_SECONDS + pace * length) for queries, length in _costs(run)]
    announce(left * fmean(costs or [0]))


def _costs(run: Run) -> list[tuple[float, int]]:
    """The queries for some texts, were they all attacked, and how much of each the model reads."""
    costs = []
    for example in run.sample[:: len(run.sample) // 32 + 1]:
        start, end = run.model.engine.victim.visible(example.text)
        words = len(arabic_words(example.text[start:end]))
        each = (_queries(recipe, words, run.settings.max_edits) for recipe in run.searches)
        costs.append((sum(min(n, run.settings.query_budget or n) for n in each), end - start))
    return costs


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
