"""Table 14 of Laatyaoui & Saber (2026): how often do readers notice an edit?

`deal` makes a sheet for each reader from the results of arabic_auditory.py. Give readers 15 seconds
a review, to answer yes or no in the last column. `score` reads the returned sheets.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

from openpyxl import Workbook, load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment

from mihakk.attack.results import Result
from mihakk.errors import InputError
from mihakk.runs.folder import RunFolder
from mihakk.runs.rates import percent, rate

ATTACKS = {"ar-attack1": "auditory", "one look-alike letter": "visual"}
ANSWERS = {"yes": True, "y": True, "نعم": True, "no": False, "n": False, "لا": False}


def deal(audit, out, readers, reviews, seed):
    versions = defaultdict(dict)
    for result in RunFolder(audit, "attack").results(Result.from_json):
        if result.recipe in ATTACKS and result.edits:
            versions[result.text][ATTACKS[result.recipe]] = result.adversarial
    pairs = [versions[text] for text in sorted(versions) if len(versions[text]) == 2]
    if len(pairs) < reviews:
        raise InputError(f"{audit} has {len(pairs)} reviews under both attacks, not {reviews}.")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and may hold returned sheets.")
    out.mkdir(parents=True, exist_ok=True)
    rng = random.Random(seed)
    pairs = rng.sample(pairs, reviews)
    key = {}
    for reader in range(readers):
        # Each reader sees each review once, and the next reader sees it under the other attack.
        items = [(pair, ("auditory", "visual")[(i + reader) % 2]) for i, pair in enumerate(pairs)]
        rng.shuffle(items)
        book = Workbook()
        sheet = book.active
        sheet.sheet_view.rightToLeft = True
        sheet.column_dimensions["B"].width = 100
        sheet.append(["item", "review", "misspelt word? yes / no"])
        for number, (pair, attack) in enumerate(items, 1):
            item = f"R{reader + 1}-{number}"
            key[item] = attack
            sheet.append([item, ILLEGAL_CHARACTERS_RE.sub(" ", pair[attack])])
            review = sheet.cell(sheet.max_row, 2)
            review.data_type = "s"  # a review that starts with = is no formula
            review.alignment = Alignment(wrap_text=True, readingOrder=2)
        book.save(out / f"reader-{reader + 1}.xlsx")
    (out / "key.json").write_text(json.dumps(key, indent=1))
    print(f"Hand out the {readers} sheets in {out}, and keep key.json to yourself.")


def score(out):
    key, noticed = json.loads((out / "key.json").read_text()), {}
    for path in sorted(out.glob("[!~]*.[xX][lL][sS][xX]")):
        for item, _, answer in load_workbook(path).active.iter_rows(max_col=3, values_only=True):
            answer = str("" if answer is None else answer).strip().casefold()
            if item not in key or not answer:
                continue
            if answer not in ANSWERS:
                raise InputError(f"{path}, item {item}: {answer!r} is neither yes nor no.")
            if noticed.setdefault(item, ANSWERS[answer]) != ANSWERS[answer]:
                raise InputError(f"Item {item} has two different answers, one in {path}.")
    for attack in ATTACKS.values():
        answers = [seen for item, seen in noticed.items() if key[item] == attack]
        print(f"{attack}: noticed in {percent(rate(sum(answers), len(answers)))} of {len(answers)}")
    print(f"{len(key) - len(noticed)} items were left unanswered.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["deal", "score"])
    parser.add_argument("--out", type=Path, default=Path("out/readers"), help="the sheets' folder")
    parser.add_argument("--audit", type=Path, default=Path("out/arabic-cpu/audit"))
    parser.add_argument("--readers", type=int, default=20)
    parser.add_argument("--reviews", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parsed = parser.parse_args()
    try:
        if parsed.action == "deal":
            deal(parsed.audit, parsed.out, parsed.readers, parsed.reviews, parsed.seed)
        else:
            score(parsed.out)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
