"""Runs recipes/arabic_auditory.py on LABR, with MiniLM and with the paper's own model."""

import json
import runpy
import shutil
import sys
import time
from argparse import Namespace

from benchmarks.common import CACHE, DATA, ROOT, save_result

VICTIMS = {"minilm": None, "bert": "google-bert/bert-base-uncased"}

if __name__ == "__main__":
    recipe = runpy.run_path(str(ROOT / "recipes/arabic_auditory.py"))
    for name in sys.argv[1:] or VICTIMS:
        out, started = CACHE / f"arabic-paper-{name}", time.process_time()
        recipe["main"](
            Namespace(
                profile="cpu",
                data=DATA / "arabic",
                out=out,
                victim=VICTIMS[name],
                transfer_to=None,
                table_9_only=name == "bert",
            )
        )
        result = json.loads((out / "results.json").read_text())
        save_result(f"arabic_paper_{name}", {**result, "seconds": time.process_time() - started})
        if name == "minilm":
            shutil.copy(out / "figure4.png", ROOT / "docs/images/arabic-4.png")
