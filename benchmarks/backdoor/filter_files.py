"""`mihakk filter` with no model, on folders of PNG files: what it finds, and its time and memory.

Each case is kept in the cache, so a killed run carries on.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.backdoor.zoo.cases import Case
from benchmarks.common import CACHE, run_measured, save_result

CASES = (
    *("cifar10-vgg-badnets-20/5000", "cifar10-vgg-wanet-20/50000", "cifar10-vgg-clean-20/5000"),
    *("cifar10-vgg-blended-20/5000", "cifar10-vgg-wanet-20/5000", "cifar10-vgg-sig-20/5000"),
    *("gtsrb-vgg-low_frequency-20/5000", "gtsrb-vgg-clean-20/5000", "photographs/1500"),
)
PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "hubble_deep_field", "rocket"


def photographs(count):
    """Crops at 224x224, labelled by their photograph. One in twenty has a patch and label 0."""
    from skimage import data

    rng, whole = np.random.default_rng(0), [getattr(data, name)() for name in PHOTOGRAPHS]
    for row in range(count):
        source = whole[label := row % len(whole)]
        side = rng.integers(64, 160)
        top, left = (rng.integers(length - side) for length in source.shape[:2])
        crop = Image.fromarray(source[top : top + side, left : left + side]).resize((224, 224))
        image, is_poison = np.array(crop), bool(label and rng.random() < 0.06)
        if is_poison:
            image[200:216, 200:216] = 255 * ((np.indices((16, 16)) // 4).sum(0) % 2)[..., None]
        yield image, label * (not is_poison), is_poison


def rows_of(name, count):
    if name == "photographs":
        return photographs(count)
    x, y, role = (array[:count] for array in Case(name).training_set())
    return zip(x.permute(0, 2, 3, 1).numpy(), y.tolist(), (role == 1).tolist(), strict=True)


def measured(case):
    name, count = case.split("/")
    with TemporaryDirectory() as home, Path(home, "log").open("w+") as log:
        poison = set()
        for row, (image, label, is_poison) in enumerate(rows_of(name, int(count))):
            Path(home, "data", str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(Path(home, "data", file := f"{label}/{row}.png"))
            poison |= {file} if is_poison else set()
        cost = run_measured("mihakk filter --data data --out out", home, (0, 1, 3), log)
        log.seek(0)
        said = next(line.strip() for line in log if line.startswith("This should take"))
        summary = json.loads(Path(home, "out/summary.json").read_bytes())
        lines = pd.read_json(Path(home, "out/results.jsonl"), lines=True)
        flagged = set(lines.name[lines.flagged]) if len(lines) else set()
        Path(home, "out/report.html").copy(CACHE / "filter_files" / f"{name}-{count}.html")
    counts = {"poison": len(poison), "found": len(poison & flagged), "wrong": len(flagged - poison)}
    return {"rows": int(count), "outcome": summary["outcome"], "said": said} | counts | cost


def kept(case):
    record = CACHE / "filter_files" / f"{case.replace('/', '-')}.json"
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(measured(case)))
    return json.loads(record.read_text())


if __name__ == "__main__":
    if chosen := sys.argv[1:]:
        for case in chosen:
            print(case, kept(case), flush=True)
    else:
        save_result("backdoor_filter_files", {"cases": {case: kept(case) for case in CASES}})
