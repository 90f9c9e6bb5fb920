"""Each text command's time and peak memory on a small and a large input, start-up included."""

import pickle
import re
import statistics
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from benchmarks.arabic.victims import load, model_of
from benchmarks.common import run_measured, save_result

ATTACK = "mihakk attack --data {rows}.csv --out out{case} --truncate-words"
AUGMENT = "textattack augment --input-csv {rows}.csv --output-csv {case}.csv --input-column text"
CASES = {
    "`mihakk --help`": ("mihakk --help", [None]),
    "`mihakk demo`": ("mihakk demo", [None]),
    "`textattack attack --recipe ar-attack5` on the sample": (
        "textattack attack --recipe ar-attack5",
        [None],
    ),
    "`mihakk attack`, MiniLM, 40 words": (f"{ATTACK} 40 --model {{minilm}}", [1, 20]),
    "`mihakk attack`, n-grams, 40 words": (f"{ATTACK} 40 --model victim.py:model", [1, 300]),
    # Five words a text keep 100,000 rows to minutes. The file still holds the whole reviews.
    "`mihakk attack`, n-grams, `ar-attack1`, 5 words": (
        f"{ATTACK} 5 --model victim.py:model --recipe ar-attack1",
        [1_000, 100_000],
    ),
    "`textattack augment --recipe ar-spelling`, whole reviews": (
        f"{AUGMENT} --recipe ar-spelling",
        [1, 5_000],
    ),
}


def registration_milliseconds():
    command = [sys.executable, "-X", "importtime", "-c", "pass"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return int(re.search(r"(\d+) \| +mihakk\._startup", report)[1]) / 1000


def main():
    reviews = list(zip(*load("labr", "train", words=None), strict=True))
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.pkl").write_bytes(pickle.dumps(model_of("ngram-labr")))
        source = "import pickle\nmodel = pickle.load(open('model.pkl', 'rb'))"
        Path(folder, "victim.py").write_text(source)
        for what, (command, sizes) in CASES.items():
            for rows in sizes:
                # Numbered, so that no two rows are the same query.
                data = [
                    (f"{i} {t}", y) for i, (t, y) in enumerate(islice(cycle(reviews), rows or 0))
                ]
                table = pd.DataFrame(data, columns=["text", "label"])
                table.to_csv(f"{folder}/{rows}.csv", index=False)
                case = f"case{len(runs)}"
                filled = command.format(rows=rows, case=case, minilm=model_of("minilm-labr"))
                runs.append({"what": what, "rows": rows, **run_measured(filled, folder)})
    registration = statistics.median(registration_milliseconds() for _ in range(11))
    save_result("arabic_scale", {"registration_ms": registration, "runs": runs})


if __name__ == "__main__":
    main()
