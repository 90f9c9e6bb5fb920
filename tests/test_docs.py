"""The examples in the README and the Arabic guides run as they are written."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from textattack.commands.textattack_cli import main as textattack_main

from mihakk.attack.sample import LABEL_NAMES, sample_reviews
from mihakk.cli import main as mihakk_main
from tests.textattack.conftest import nltk_stopwords  # noqa: F401

ROOT = Path(__file__).resolve().parents[1]
TOPICS = ("audit", "hardening", "models", "python", "textattack")
GUIDES = [f"docs/arabic-{topic}.md" for topic in TOPICS]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.usefixtures("nltk_stopwords")
@pytest.mark.parametrize("page", ["README.md", *GUIDES])
def test_examples(page, tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my-model").symlink_to(tiny_bert)
    Path("reviews").mkdir()
    texts, labels = sample_reviews("train")
    table = pd.DataFrame({"text": texts, "label": labels})
    table.to_csv("train.csv", index=False)
    table.to_csv("reviews/train.csv", index=False)
    table = table.head(12)
    table.to_csv("reviews/test.csv", index=False)
    table.assign(label=table.label.map(LABEL_NAMES.__getitem__)).to_csv("reviews.csv", index=False)

    blocks = re.findall(r"```(python|console)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    assert blocks
    programs = []
    for language, source in blocks:
        if file := re.match(r"# (\w+\.py)\n", source):
            Path(file[1]).write_text(source, encoding="utf-8")
        elif language == "python":
            programs.append(source)
        for command in re.findall(r"^\$ (.*)", source.replace("\\\n", ""), re.M):
            monkeypatch.setattr(sys, "argv", shlex.split(command))
            if sys.argv[0] == "textattack":
                textattack_main()
                continue
            with pytest.raises(SystemExit) as exit:
                mihakk_main()
            assert (exit.value.code or 0) in (0, int("--fail-under" in command)), command
    if programs:
        # As a reader runs them: with nothing imported yet, and TensorFlow not switched off.
        variables = {name: value for name, value in os.environ.items() if name != "USE_TORCH"}
        variables["NLTK_DATA"] = str(tmp_path / "nltk_data")
        run = [sys.executable, "-c", f"for source in {programs!a}: exec(source, {{}})"]
        done = subprocess.run(run, env=variables, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], path


def test_the_command_line_reference_is_current():
    writer = runpy.run_path(str(ROOT / "docs/write_cli.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run python docs/write_cli.py"
