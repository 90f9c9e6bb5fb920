"""Fits the rates of `ar-natural` on ZAEBUC's training essays. No word of them is written out."""

import json
from collections import Counter, defaultdict

from rapidfuzz.distance import Levenshtein

from benchmarks.arabic.essays import arabic_pairs
from benchmarks.common import ROOT
from mihakk.arabic.natural import ANY, JOINED, places_in

SOURCE = "Fitted on the training essays of ZAEBUC (Habash & Palfreyman 2022)."
DROPPED, DOUBLED = (ANY, ANY, ""), (ANY, ANY, 2 * ANY)


def letters_of(corrected):
    """Each character's place and letter. A space is None."""
    words = [[*zip(places_in(word), word, strict=True), None] for word in corrected.split()]
    return [letter for word in words for letter in word]


def changes(written, corrected):
    """Each as its place, letter and what was written for it. None where no letter takes it."""
    letters, steps = letters_of(corrected), Levenshtein.editops(corrected, written)
    if not written or not corrected or len(steps) > 2:  # another word, more than a slip
        return [None]
    found = []
    for tag, at, to in steps:
        if tag == "insert":
            host, extra = at and letters[at - 1], written[to]
            found.append((*host, host[1] + extra) if host else None)
        elif letters[at] is None:
            found.append(
                (*letters[at - 1], letters[at - 1][1] + JOINED) if tag == "delete" else None
            )
        else:
            other = written[to] if tag == "replace" else ""
            found.append((*letters[at], other) if other != " " else None)
    return found


def fit(pairs):
    """A draw makes one slip a word, so a word with two gives each half its weight.

    A change that was seen in one word alone says little about its letter. Its weight goes to
    dropping or doubling any letter, which keeps the share of misspelt words as it was.
    """
    chances, weights, words = Counter(), Counter(), defaultdict(set)
    for written, corrected in pairs:
        chances.update(filter(None, letters_of(corrected)))
        found = changes(written, corrected) if written != corrected else []
        for change in found:
            weights[change] += 1 / len(found)
            words[change].add(corrected)
    chances[ANY, ANY] = chances.total()
    for change in [change for change in weights if change is None or len(words[change]) < 2]:
        weights[DOUBLED if change and len(change[2]) == 2 else DROPPED] += weights.pop(change)
    rates = defaultdict(lambda: defaultdict(dict))
    for (place, letter, written), weight in weights.items():
        rates[place][letter][written] = float(f"{weight / chances[place, letter]:.3g}")
    return rates


if __name__ == "__main__":
    rates = fit(arabic_pairs("train"))
    places = [
        f' "{place}": {{\n'
        + ",\n".join(
            f'  "{letter}": {json.dumps(table, ensure_ascii=False, sort_keys=True)}'
            for letter, table in sorted(rates[place].items())
        )
        + "\n }"
        for place in sorted(rates)
    ]
    text = f'{{"source": "{SOURCE}", "rates": {{\n' + ",\n".join(places) + "\n}}\n"
    (ROOT / "src/mihakk/arabic/rates.json").write_text(text, encoding="utf-8")
