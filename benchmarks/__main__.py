"""`python -m benchmarks` reruns every comparison and rewrites the tables in docs/."""

import subprocess
import sys

STEPS = {
    "arabic": "rates realism strength labels_only speed scale paper hardening "
    "hardening:distilbert-tweets tables",
    "backdoor": "detection uploads scan_judge scanning speed filtering large_model scale removal "
    "screening filter_files paper pipelines zoo tables",
}

for half, names in STEPS.items():
    for name in names.split():
        subprocess.run([sys.executable, "-m", *f"benchmarks.{half}.{name}".split(":")], check=True)
