"""How well `ar-natural` and `ar-spelling` match the errors of essays that they never saw."""

import numpy as np

import mihakk
from benchmarks.arabic.essays import arabic_pairs, covered_share, essays
from benchmarks.arabic.rates import changes
from benchmarks.arabic.victims import load, model_of
from benchmarks.common import save_result
from mihakk.arabic.edit import Edit
from mihakk.arabic.words import arabic_words
from mihakk.attack.draws import RandomDraws
from mihakk.attack.recipes import Recipe
from mihakk.runs.rates import rate
from mihakk.victims.loading import load_victim

HELD_OUT = ("dev", "test")
WORDS = 20
# Runs overlap, as real flips are rare. The intervals take that into account by resampling essays.
STRIDE = 5
FLIP_ROWS = 500


def runs():
    """Each run's essay, and its text as written and as corrected, punctuation included."""
    return [
        (number, *(" ".join(filter(None, side)) for side in zip(*essay[at:][:WORDS], strict=True)))
        for number, essay in enumerate(essays(*HELD_OUT))
        for at in range(0, len(essay) - WORDS + 1, STRIDE)
    ]


def predicted_and_real(name, draws):
    essay, written, corrected = map(np.array, zip(*runs(), strict=True))
    victim = load_victim(model_of(name))
    recipe = Recipe("ar-natural", "natural", RandomDraws(draws=draws))
    lines = mihakk.audit(victim, corrected.tolist(), recipes=[recipe]).results
    first = np.array([line["prediction"] for line in lines])
    predicted = (np.array([line["draws"] for line in lines]) != first[:, None]).mean(axis=1)
    real = victim.probabilities(written.tolist(), True).argmax(axis=1) != first
    sums = np.array([np.bincount(essay, each) for each in (predicted, real)])
    picks = np.random.default_rng(0).integers(sums.shape[1], size=(2000, sums.shape[1]))
    low, high = np.quantile(np.divide(*sums[:, picks].sum(axis=2)), [0.025, 0.975])
    found = {"runs": len(lines), "essays": sums.shape[1], "draws": draws}
    return found | {"predicted": predicted.mean(), "real": real.mean(), "low": low, "high": high}


def share_of_real_changes(name):
    """Of the edits in `ar-spelling`'s flips, those that some essay has at that letter and place."""
    pairs = arabic_pairs("train", *HELD_OUT)
    real = {change for pair in pairs if pair[0] != pair[1] for change in changes(*pair)} - {None}
    texts, labels = (column[:FLIP_ROWS] for column in load("labr", "test"))
    found = []
    for line in mihakk.audit(model_of(name), texts, labels, "ar-spelling").results:
        for edit in (Edit(**edit) for edit in line["edits"] if line["status"] == "flipped"):
            word = next(w for w in arabic_words(line["text"]) if w.start <= edit.start <= w.end)
            spelt = " ".join(part.spelling for part in arabic_words(word.after(edit)))
            found.append(real.issuperset(changes(spelt, word.spelling)))
    return rate(sum(found), len(found))


if __name__ == "__main__":
    result = {
        "covered": covered_share("spelling", "test"),
        "real_changes": share_of_real_changes("ngram-labr"),
    }
    print(result, flush=True)
    models = {"ngram-labr": 9, "minilm-labr": 2}
    result["natural"] = {name: predicted_and_real(name, draws) for name, draws in models.items()}
    save_result("arabic_realism", result)
