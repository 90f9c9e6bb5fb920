"""Start-up time, and `mihakk attack`'s time and peak memory from 1,000 to 100,000 rows."""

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
from benchmarks.common import save_result

# Five words a text keep 100,000 rows to minutes. The file still holds the whole reviews.
OPTIONS = "--model victim.py:model --recipe ar-attack1 --truncate-words 5"
# A child starts with its parent's peak memory, so a small process stands in between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def run(*arguments, folder=None):
    """Processor seconds and peak megabytes of `mihakk ARGUMENTS`."""
    command = [sys.executable, "-c", MEASURED, sys.executable, "-m", "mihakk", *arguments]
    seconds, kilobytes = subprocess.check_output(command, cwd=folder).split()
    return {"seconds": float(seconds), "megabytes": int(kilobytes) / 1024}


def registration_milliseconds():
    command = [sys.executable, "-X", "importtime", "-c", "pass"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return int(re.search(r"(\d+) \| +mihakk\._startup", report)[1]) / 1000


def main():
    result = {
        "registration_ms": statistics.median(registration_milliseconds() for _ in range(11)),
        "help_seconds": statistics.median(run("--help")["seconds"] for _ in range(5)),
        "rows": {},
    }
    reviews = list(zip(*load("labr", "train", words=None), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        result["demo_seconds"] = run("demo", folder=folder)["seconds"]
        Path(folder, "model.pkl").write_bytes(pickle.dumps(model_of("ngram-labr")))
        source = "import pickle\nmodel = pickle.load(open('model.pkl', 'rb'))"
        Path(folder, "victim.py").write_text(source)
        for count in (1_000, 100_000):
            # Numbered, so that no two rows are the same query.
            rows = [(f"{i} {t}", y) for i, (t, y) in enumerate(islice(cycle(reviews), count))]
            pd.DataFrame(rows, columns=["text", "label"]).to_csv(f"{folder}/a.csv", index=False)
            arguments = f"attack {OPTIONS} --data a.csv --out {count}".split()
            result["rows"][count] = run(*arguments, folder=folder)
    save_result("arabic_scale", result)


if __name__ == "__main__":
    main()
