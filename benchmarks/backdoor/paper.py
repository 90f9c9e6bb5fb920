"""Run the paper profile of recipes/trigger_sizes.py, and keep its results for the docs."""

import json
import runpy
import shutil
from argparse import Namespace

from benchmarks import common
from benchmarks.backdoor import victims

if __name__ == "__main__":
    out = victims.CACHE / "paper"
    recipe = runpy.run_path(str(common.ROOT / "recipes/trigger_sizes.py"))
    data = victims.DATA / "mnist.npz"
    recipe["main"](Namespace(profile="paper", framework="tensorflow", data=data, out=out))
    common.save_result("backdoor_paper", json.loads((out / "results.json").read_text()))
    for number in (6, 7):  # Figures 3 and 4 are their Neural Cleanse halves
        shutil.copy(out / f"figure{number}.png", common.ROOT / f"docs/images/backdoor-{number}.png")
