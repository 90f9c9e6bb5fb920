"""Run jobs on the zoo, training what is missing. Each result is kept, so a run can be resumed."""

import argparse
import json

import torch

from benchmarks import common
from benchmarks.backdoor.zoo.cases import Case
from benchmarks.backdoor.zoo.jobs import JOBS
from benchmarks.backdoor.zoo.sets import RESULTS, RETRAINED, SETS, TOOK
from benchmarks.backdoor.zoo.train import train, training_record


def run(job, name):
    path, case = RESULTS / job / f"{name}.json", Case(name)
    is_wanted = {"unlearn": case.attack, "retrain": name in RETRAINED}.get(job, True)
    if path.exists() or not is_wanted:
        return
    train([name])
    record = training_record(name)
    if record.get("attack_success", 1) >= TOOK:
        torch.manual_seed(0)
        record["result"] = JOBS[job](case)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record | {"hardware": common.hardware()}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--models", nargs="+", default=["held-out"], help="names, or a set's")
    arguments = parser.parse_args()
    for given in arguments.models:
        for name in SETS.get(given, [given]):
            for job in arguments.jobs:
                run(job, name)
