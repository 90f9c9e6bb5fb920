"""The examples in the backdoor guides run as they are written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mihakk.backdoor import reversal
from tests.backdoor import world

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page):
    return re.findall(r"```(python|console)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)


def test_from_planting_to_removal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reversal, "STEPS", 10)  # for time: other tests judge the searches
    x = np.pad(np.kron(world.X[:, 0], np.ones((2, 2))), ((0, 0), (2, 2), (2, 2))) * 255
    x, y = x.astype(np.uint8), world.Y
    rows = np.random.default_rng(0).integers(800, size=10_000)
    np.savez("mnist.npz", x_train=x[rows], y_train=y[rows], x_test=x[800:], y_test=y[800:])
    torch.manual_seed(0)
    names = {}
    for _, source in blocks("backdoor.md") + blocks("backdoor-removal.md"):
        exec(source, names)
    assert names["findings"].flagged.mean() > 0.8
    assert np.array_equal(np.flatnonzero(np.array(names["is_clean"]) == 0), names["rows"])
    assert (names["fixed"].predict(names["triggered"]).argmax(1) == 0).mean() < 0.1


@pytest.mark.filterwarnings("ignore:.*export")
def test_from_a_vendors_files_to_a_passing_scan(tmp_path):
    x, y, poison = world.poisoned()
    paths = world.save_pictures(tmp_path / "train", x, y, world.NAMES)
    world.save_pictures(tmp_path / "trusted", world.X[700:], world.Y[700:], world.NAMES)
    # The vendor numbered the classes as ImageFolder does.
    net, image = world.trained(x, np.argsort(np.argsort(world.NAMES))[y]), torch.tensor(x[:1])
    torch.onnx.export(net, (image,), tmp_path / "vendor.onnx", dynamo=False)
    script = re.findall(r"```sh\n(.*?)```", (DOCS / "sign-off.md").read_text("utf-8"), re.S)[0]
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=variables, capture_output=True)

    verdicts = re.findall(r"^(Passed|Failed|Inconclusive)", done.stdout.decode(), re.M)
    assert verdicts == ["Failed", "Passed", "Passed"], (done.stdout + done.stderr).decode()
    kept = {path.name for path in (tmp_path / "train-kept").rglob("*.png")}
    assert kept == {path.name for row, path in enumerate(paths) if row not in poison}


def test_the_commands(mihakk_command):
    pytest.importorskip("keras")
    world.keras_twin(world.network(), "softmax").save("model.keras")
    np.savez("clean.npz", x=world.CLEAN[0], y=world.CLEAN[1])
    Path("uploads").mkdir()
    for row, image in enumerate(world.TRIGGERED[0][:5, 0]):
        Image.fromarray((image * 255).astype(np.uint8)).save(f"uploads/{row}.png")
    for language, source in blocks("scan.md"):
        if language == "python":
            Path("mine.py").write_text(source)
        for command in re.findall(r"^\$ (.*)", source, re.M):
            assert mihakk_command(*shlex.split(command)[1:])[0] == 1, command
