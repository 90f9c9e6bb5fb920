"""What every benchmark shares: the cache, result files, and the tables that they fill in docs/."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import torch

from mihakk.runs.files import cache_folder

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
CACHE = cache_folder()
DATA = Path(os.environ.get("MIHAKK_DATA", ROOT.parent / "shared" / "data"))
# A child starts with its parent's peak memory, so a small process stands in between.
_MEASURED = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, status)
"""


def run_measured(command, folder, statuses=(0,), log=None):
    """A command's processor seconds and peak megabytes, start-up included."""
    arguments = [sys.executable, "-c", _MEASURED, sys.executable, "-m", *command.split()]
    seconds, kilobytes, status = subprocess.check_output(arguments, cwd=folder, stderr=log).split()
    if int(status) not in statuses:
        raise RuntimeError(f"{command} exited with {int(status)}")
    return {"seconds": float(seconds), "megabytes": int(kilobytes) / 1024}


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    threads = torch.get_num_threads()
    processor = named[1] if named else platform.processor()
    return f"{processor}, {threads} thread{'s' * (threads > 1)}, {device}"


def save_result(name, result):
    """Write benchmarks/results/NAME.json, with the command and hardware that made it."""
    command = " ".join(["python -m", sys.modules["__main__"].__spec__.name, *sys.argv[1:]])
    stored = {"command": command, "hardware": hardware(), **result}
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps(stored, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def load_result(name):
    return json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def provenance(result):
    return f"`{result['command']}` on {result['hardware']}."


def fill_block(page, name, content):
    """Replace what stands between `<!-- NAME -->` and `<!-- /NAME -->` in a page of the repo."""
    path = ROOT / page
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = path.read_text(encoding="utf-8").split(opening)
    after = rest.split(closing)[1]
    path.write_text(f"{before}{opening}\n{content}\n{closing}{after}", encoding="utf-8")
