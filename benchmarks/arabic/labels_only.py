"""How many of the flips that `ar-spelling` finds with scores it also finds from labels alone.

The search's settings were chosen on the n-gram model, on test rows from 1,200 on.
"""

from statistics import fmean

import mihakk
from benchmarks.arabic.victims import SETTINGS, correctly_classified, model_of
from benchmarks.common import save_result
from mihakk.victims.loading import load_victim

TEXTS = {"ngram-labr": 300, "small-labr": 120}


def flips(model, texts, edits, **options):
    results = mihakk.audit(model, texts, None, "ar-spelling", max_edits=edits, **options).results
    flipped = [line["text"] for line in results if line["status"] == "flipped"]
    return flipped, round(fmean(line["queries"] for line in results))


def measure(name, count):
    victim = load_victim(model_of(name))
    texts = correctly_classified(victim, name, count)[0]

    def labels(batch):
        return victim.probabilities(batch, True).argmax(1)

    for edits in (2, 5):
        wanted = flips(victim, texts, edits)[0]
        found, queries = flips(labels, wanted, edits)
        case = {"model": SETTINGS[name].title, "texts": len(texts), "edits": edits}
        yield case | {"with_scores": len(wanted), "found": len(found), "mean_queries": queries}


if __name__ == "__main__":
    cases = [case for name, count in TEXTS.items() for case in measure(name, count)]
    save_result("arabic_labels_only", {"cases": cases})
