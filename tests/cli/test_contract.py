"""What every command promises about its folder, its verdict and its exit status."""

import asyncio
import html
import json
import shutil
import signal
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from safetensors.torch import load_file, save_file

from mihakk.attack.sample import sample_reviews
from mihakk.cli import main, mihakk
from mihakk.runs.verdict import Verdict
from tests.backdoor import world
from tests.cli.faults import counting_calls, status_when_killed

STATUS = {"passed": 0, "failed": 1, "inconclusive": 3}
COMMANDS = {
    "attack": "attack --model text --data texts.csv --max-edits 1 --fail-under 1 --batch-size 16",
    "harden": "harden --model text --data texts.csv --attack-rows 4 --epochs 2",
    "scan of suspects": "scan --model image.py:model --clean clean.npz --suspects uploads.npz",
    "scan of a model": "scan --model image.py:model --clean clean.npz --labels 0",
    "filter": "filter --model image.py:model --data train.npz",
    "unlearn": "unlearn --model image.py:model --clean clean.npz --flagged flagged.npz",
}
IMAGE_MODEL = """
from safetensors.torch import load_file
from torch import nn
from tests.backdoor import world
net = nn.Sequential(nn.Flatten(), nn.Linear(144, 48), nn.ReLU(), nn.Linear(48, 10)).eval()
net.load_state_dict(load_file("image/model.safetensors"))
model = world.wrapped(net)
"""


class Whole(NamedTuple):
    """A run that nothing disturbed. Its folder is `out`."""

    arguments: list[str]
    home: Path
    status: int
    calls: int


@pytest.fixture(scope="module", params=COMMANDS)
def whole(request, tiny_bert, tmp_path_factory):
    arguments = [*COMMANDS[request.param].split(), "--out", "out"]
    with chdir(tmp_path_factory.mktemp("whole")), pytest.MonkeyPatch.context() as patch:
        shutil.copytree(tiny_bert, "text")
        pd.DataFrame(sample_reviews("train"), ["text", "label"]).T.to_csv("texts.csv", index=False)
        Path("image").mkdir()
        save_file(world.network().state_dict(), "image/model.safetensors")
        Path("image.py").write_text(IMAGE_MODEL)
        np.savez("clean", x=world.CLEAN[0], y=world.CLEAN[1])
        np.savez("train", *world.poisoned()[:2])
        np.savez("flagged", world.TRIGGERED[0])
        np.savez("uploads", x=np.concatenate([world.UNSEEN[0][:60], world.TRIGGERED[0][:20]]))
        patch.setattr(sys, "argv", ["mihakk", *arguments])
        with counting_calls() as calls, pytest.raises(SystemExit) as end:
            main()
        return Whole(arguments, Path.cwd(), end.value.code, len(calls))


@pytest.fixture
def run(whole, mihakk_command, tmp_path):
    shutil.copytree(whole.home, tmp_path, dirs_exist_ok=True)
    return lambda: mihakk_command(*whole.arguments)


def files(folder=Path()):
    found = (file for file in (folder / "out").rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder / "out").as_posix(): file.read_bytes() for file in found}


def findings(folder=Path()):
    """All that does not depend on the day, or on the order in which rows finished."""
    found = files(folder)
    summary = json.loads(found["summary.json"])
    del summary["provenance"]["date"]
    return summary, sorted(found.get("results.jsonl", b"").splitlines())


def test_every_command_is_under_contract():
    assert {line.split()[0] for line in COMMANDS.values()} == set(mihakk.commands) - {"demo"}


def test_the_status_the_summary_and_the_page_tell_one_verdict(whole):
    summary = json.loads(files(whole.home)["summary.json"])
    verdict, page = (
        Verdict.from_json(summary),
        html.unescape(files(whole.home)["report.html"].decode()),
    )
    assert whole.status == STATUS[verdict.outcome] and verdict.outcome != "inconclusive"
    assert {check.name for check in verdict.checks} >= {
        *("own_answers", "same_twice", "beats_a_constant", "labels_fit")
    }
    opening = verdict.sentence, "What was not covered", "What to do next", *verdict.next_steps
    places = [page.index(part) for part in opening]
    assert verdict.next_steps and places == sorted(places) and "<h2" not in page[: places[0]]
    about = verdict.provenance
    for source in (about["model"], *about["data"].values()):
        assert source["name"] in page and source["digest"] in page
    assert about["date"] in page and f"torch {about['versions']['torch']}" in page


def test_a_killed_run_leaves_no_verdict_and_resumes_to_the_same_one(whole, run):
    shutil.rmtree("out")
    killed = status_when_killed(whole.arguments, whole.calls * 3 // 4)
    assert killed == -signal.SIGKILL and files() and "summary.json" not in files()
    with counting_calls() as calls:
        assert run()[0] == whole.status
    assert findings() == findings(whole.home) and len(calls) < whole.calls


def test_a_second_run_repeats_the_verdict_and_not_the_work(whole, run):
    with counting_calls() as calls:
        assert run()[0] == whole.status
    assert findings() == findings(whole.home) and len(calls) < whole.calls * 2 // 3


def test_a_changed_model_is_refused_and_nothing_is_lost(whole, run):
    for file in Path().glob("[ti]*/model.safetensors"):
        weights = load_file(file)
        next(value for value in weights.values() if value.ndim == 2)[0, 0] += 1e-4
        save_file(weights, file, {"format": "pt"})
    status, printed = run()
    assert status == 2 and "another run" in printed and files() == files(whole.home)


@pytest.mark.parametrize(
    "error", [RuntimeError("down\nPassed: forged"), SystemExit(0), asyncio.CancelledError()]
)
def test_a_model_that_fails_midway_gives_no_verdict(whole, run, error):
    def fail():
        raise error

    shutil.rmtree("out")
    with counting_calls(fail, whole.calls // 3):
        status, printed = run()
    assert status == 2 and type(error).__name__ in printed and "summary.json" not in files()
    assert "Traceback" not in printed
    assert not any(line.strip().startswith("Passed") for line in printed.splitlines())


def test_a_folder_in_use_is_refused(whole, run):
    with FileLock("out/.lock"):
        status, printed = run()
    assert status == 2 and "right now" in printed and files() == files(whole.home)


def test_no_other_command_writes_into_its_folder(whole, run, mihakk_command):
    for line in [*COMMANDS.values(), "demo"]:
        if line.split() != whole.arguments[:-2]:
            status, printed = mihakk_command(*line.split(), "--out", "out")
            assert status == 2 and "another --out" in printed and files() == files(whole.home)
