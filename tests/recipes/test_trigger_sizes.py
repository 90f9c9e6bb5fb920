import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

RECIPE = str(Path(__file__).resolve().parents[2] / "recipes" / "trigger_sizes.py")


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MIHAKK_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [RECIPE, "--out", "out", *arguments])
        runpy.run_path(RECIPE, run_name="__main__")

    return run


def test_the_smoke_profile_makes_the_table_and_figures_and_resumes(recipe):
    recipe("--profile", "smoke")
    first = Path("out/results.json").read_text()
    assert json.loads(first)["models"]["8x8"]["detected"]["default"]["flagged"]["value"] == 1
    assert "*as published* | 98% | 96.3%" in Path("out/results.md").read_text()
    assert sorted(path.stem[-1] for path in Path("out").glob("*.png")) == list("3467")
    recipe("--profile", "smoke")
    assert Path("out/results.json").read_text() == first
    with pytest.raises(SystemExit, match="another set-up"):
        recipe("--profile", "smoke", "--framework", "tensorflow")


@pytest.mark.parametrize("file", ["absent.npz", "damaged.npz", "other.npz"])
def test_without_the_data_it_says_what_to_fetch(recipe, file):
    Path("damaged.npz").write_bytes(b"PK\x03\x04")
    np.savez("other.npz", x=[1])
    with pytest.raises(SystemExit, match=r"Download .*mnist\.npz"):
        recipe("--data", file)
