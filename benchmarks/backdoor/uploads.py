"""The verdict of `mihakk scan --suspects` on many sets of uploads, with a backdoor and without."""

import argparse
from collections import Counter

import numpy as np
import torch

from benchmarks import common
from benchmarks.backdoor.upload_pools import SHIFTS, measured
from mihakk.backdoor.uploads import Standing, Test, conclude
from mihakk.backdoor.witness import Witness

SIZE, RATE, DRAWS = 300, 0.05, 20
DEVELOPMENT = [
    *("mnist/clean/0", "mnist/warping/0", "mnist/all-to-all/0", "gtsrb-vgg-clean-0"),
    *(f"cifar10-vgg-{kind}" for kind in ("clean-0", "wanet-0", "adaptive_blend-1", "sig-0")),
]
HELD_OUT = [
    *("mnist/clean/2", "mnist/clean/dense/2", "mnist/square2/2", "mnist/blended/2"),
    *("cifar10/clean/2", "gtsrb/clean/2", "gtsrb/patch/2", "cifar10/sinusoidal/2"),
    "cifar10-mobilenet-wanet-10",
]
# A pool, how many of the uploads come from it, and how many there are in all.
MIXES = [
    ("honest", 0, SIZE),
    ("honest", 0, 30),
    ("honest mistakes", 30, 30),
    ("one class, wrong labels", 30, 30),
    *((pool, 40, SIZE) for pool in ("wrong labels", "one class, wrong labels", "near-copies")),
    *((shift, 40, size) for shift in SHIFTS for size in (40, SIZE)),
    *(("triggered", count, SIZE) for count in (3, 10, 40)),
]


def verdicts(name, draws):
    """The calibration stays, and the uploads are drawn anew."""
    stored, random = measured(name), np.random.default_rng(0)
    x, y, _ = stored["clean"]
    witness = Witness(torch.from_numpy(x), y, 43 if name.startswith("gtsrb") else 10)
    pools = stored["pools"]
    if (mistakes := pools["honest"][1].judged).sum() >= 40:
        pools["honest mistakes"] = [each[mistakes] for each in pools["honest"]]
    for pool, count, size in MIXES:
        if pool not in pools:
            continue
        outcomes = {False: Counter(), True: Counter()}
        for _ in range(draws):
            shares = (pools[pool], count), (pools["honest"], size - count)
            drawn = [(both, random.permutation(len(both[0].score))[:n]) for both, n in shares]
            tests = [
                Test.calibrated(
                    Standing.joined([b[k][rows] for b, rows in drawn]), bool(k), n, RATE
                )
                for k, n in enumerate(stored["references"])
            ]
            for labelled, counter in outcomes.items():
                counter[conclude(tests[: 1 + labelled], witness).outcome] += 1
        for labelled, counter in outcomes.items():
            mix = {"pool": pool, "count": count, "size": size, "labelled": labelled}
            yield {"model": name, **mix, "outcomes": dict(counter)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="print, and save nothing")
    development = parser.parse_args().development
    runs = [
        run for name in (DEVELOPMENT if development else HELD_OUT) for run in verdicts(name, DRAWS)
    ]
    if development:
        print(*runs, sep="\n")
    else:
        common.save_result("backdoor_uploads", {"runs": runs})
