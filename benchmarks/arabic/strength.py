"""How many correct answers each attack flips at 1, 2 and 5 edits.

A killed run carries on: each finished case and each model answer is kept in the cache.
Delete its *-strength.json files after a change to the edits or the search.
"""

import argparse
import json
import math
import sqlite3
from statistics import fmean

import numpy as np

import mihakk
from benchmarks.arabic.victims import SETTINGS, correctly_classified, model_of
from benchmarks.common import CACHE, save_result
from mihakk.attack.greedy import GreedySearch
from mihakk.attack.recipes import Recipe
from mihakk.victims.loading import load_victim
from mihakk.victims.victim import Victim

BUDGETS = (1, 2, 5)
SLOW_TEXTS = 100


class Remembering(Victim):
    """Answers from bf16, and at full precision wherever the two could disagree on the class."""

    def __init__(self, name, model):
        self.inner = load_victim(model, "bf16")
        super().__init__(self.inner.class_names, self.inner.round_size)
        CACHE.mkdir(parents=True, exist_ok=True)
        self.store = sqlite3.connect(CACHE / f"{name}-answers.sqlite")
        self.store.execute("PRAGMA synchronous = OFF")
        self.store.execute("CREATE TABLE IF NOT EXISTS answers (text TEXT PRIMARY KEY, row BLOB)")

    def visible(self, text):
        return self.inner.visible(text)

    def probabilities(self, texts, exact):
        if new := [text for text in dict.fromkeys(texts) if self._stored(text) is None]:
            rows = self.inner.probabilities(new, False)
            second, first = np.log(np.sort(rows)[:, -2:]).T
            close = np.flatnonzero(first - second < 0.08)
            if self.inner.is_approximate and len(close):
                rows[close] = self.inner.probabilities([new[index] for index in close], True)
            with self.store:
                pairs = zip(new, map(np.ndarray.tobytes, rows), strict=True)
                self.store.executemany("INSERT INTO answers VALUES (?, ?)", pairs)
        return np.array([np.frombuffer(self._stored(text)[0]) for text in texts])

    def _stored(self, text):
        return self.store.execute("SELECT row FROM answers WHERE text = ?", [text]).fetchone()


def cases(setting):
    """Each attack's name, edits, recipe and number of texts."""
    for budget in BUDGETS:
        yield "the paper's", budget, f"ar-attack{budget}", setting.texts
    for name in ("ar-spelling", "ar-max", "deepwordbug", "pruthi"):
        for budget in BUDGETS:
            yield name, budget, name, SLOW_TEXTS if name == "pruthi" else setting.texts
    for edits in ("spelling", "max"):
        for budget in BUDGETS:
            recipe = Recipe("exhaustive", edits, GreedySearch(budget, effort=math.inf))
            yield f"exhaustive {edits}", budget, recipe, SLOW_TEXTS


def measure(name, most_exhaustive_edits):
    victim = Remembering(name, model_of(name))
    texts, labels, accuracy = correctly_classified(victim, name, SETTINGS[name].texts)
    record = CACHE / f"{name}-strength.json"
    done = json.loads(record.read_text()) if record.exists() else {}
    for attack, budget, recipe, count in cases(SETTINGS[name]):
        key = f"{attack}@{budget}"
        if key in done or (attack == "exhaustive max" and budget > most_exhaustive_edits):
            continue
        results = mihakk.audit(victim, texts[:count], labels[:count], [recipe], max_edits=budget)
        flips = [line["status"] == "flipped" for line in results.results]
        done[key] = {
            "texts": len(flips),
            "flipped": sum(flips),
            "flipped_of_first_100": sum(flips[:SLOW_TEXTS]),
            "errors": sum(line["status"] == "error" for line in results.results),
            "mean_queries": round(fmean(line["queries"] for line in results.results), 1),
        }
        record.write_text(json.dumps(done))
        print(name, key, done[key], flush=True)
    save_result(f"arabic_strength_{name}", {"accuracy": accuracy, "cases": done})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=SETTINGS, help=", ".join(SETTINGS))
    parser.add_argument(
        "--exhaustive-max",
        type=int,
        default=5,
        help="the most edits at which to try all of ar-max's candidates, the slowest case by far",
    )
    arguments = parser.parse_args()
    for name in arguments.models:
        measure(name, arguments.exhaustive_max)
