import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from mihakk.attack.sample import LABEL_NAMES, sample_reviews

TEXTS, LABELS = sample_reviews("train")


@pytest.fixture
def attack(mihakk_command, tmp_path):
    names = [LABEL_NAMES[label] for label in LABELS]
    pd.DataFrame({"review": TEXTS, "sentiment": names}).to_csv("reviews.csv", index=False)
    (tmp_path / "victim.py").write_text(
        "import sys\n"
        "from tests.text_models import stubborn\n"
        "def exits(texts): sys.exit(0)\n"
        "def answers_once(texts): return [[0, 1 if t == 'درس' else float('nan')] for t in texts]\n",
        encoding="utf-8",
    )

    def run(model, *options, data="reviews.csv"):
        return mihakk_command("attack", "--model", model, "--data", data, "--out", "out", *options)

    return run


def test_a_hugging_face_folder_end_to_end(attack, tiny_bert, tmp_path):
    options = ["--limit", 6, "--truncate-words", 4, "--max-edits", 2, "--transfer-to", tiny_bert]
    status, printed = attack(tiny_bert, *options)
    lines = pd.read_json(tmp_path / "out" / "results.jsonl", lines=True)
    summary = json.loads((tmp_path / "out" / "summary.json").read_bytes())
    assert status == 0 and "Transfer rate" in printed
    assert lines.recipe.value_counts().to_dict() == dict.fromkeys(summary["recipes"], 6)
    assert list(summary["recipes"]) == ["ar-natural", "ar-attack5", "ar-spelling"]
    assert lines.edits.map(len).max() == 2 and lines.text.str.split().map(len).max() == 4
    assert summary["recipes"]["ar-spelling"]["transfer_rate"]["value"] == 1
    assert (tmp_path / "out" / "report.html").exists()


def test_untested_rows_cannot_help_to_pass_the_gate(attack, tmp_path):
    (tmp_path / "texts.txt").write_text("درس سهل\neasy\n🙂\n12\n", encoding="utf-8")
    assert attack("victim.py:stubborn", "--fail-under", 0.25, data="texts.txt")[0] == 0
    assert attack("victim.py:stubborn", "--fail-under", 0.26, data="texts.txt")[0] == 1


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("victim.py:stubborn", [], "--label-map negative=CLASS,positive=CLASS"),
        ("victim.py:absent", [], "defines no absent"),
        ("victim.py:exits", [], "raised SystemExit"),
        ("victim.py", [], "victim.py:name"),
        ("no-such-folder", [], "Cannot load no-such-folder"),
        ("victim.py:stubborn", ["--text-column", "body"], "review"),
        ("victim.py:stubborn", ["--data", "absent.csv"], "no file absent.csv"),
        ("victim.py:stubborn", ["--fail-under", "80"], "0<=x<=1"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(attack, tmp_path, model, options, cause):
    status, printed = attack(model, *options)
    assert status == 2 and cause in printed and "Traceback" not in printed
    assert not (tmp_path / "out").exists()


def test_an_audit_that_errors_kept_from_attacking_anything_fails(attack, tmp_path):
    (tmp_path / "texts.txt").write_text("درس\n", encoding="utf-8")
    status, printed = attack("victim.py:answers_once", data="texts.txt")
    assert status == 2 and "NaN" in printed


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_loses_no_result(attack, tmp_path):
    options = "victim.py:stubborn", "--label-column", "none", "--limit", 3
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.report.html.partial").symlink_to("/dev/full")
    status, printed = attack(*options)
    assert status == 2 and "No space left" in printed and "Traceback" not in printed
    results = (tmp_path / "out/results.jsonl").read_bytes()
    assert attack(*options)[0] == 0 and (tmp_path / "out/results.jsonl").read_bytes() == results


def test_a_users_text_cannot_drive_the_terminal(attack, tmp_path):
    (tmp_path / "odd.csv").write_text("a\x1b]0;x\x07,b\nدرس أول,شرح سهل\n", encoding="utf-8")
    printed = attack("victim.py:stubborn", data="odd.csv")[1]
    assert "\\x1b" in printed and "\x1b" not in printed


def test_a_killed_command_resumes(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(f"درس {i} سهل" for i in range(300)), "utf-8")
    (tmp_path / "victim.py").write_text(
        "import os, time\n"
        "def model(texts):\n"
        "    if os.path.exists('hang') and '299 سهل' in texts: time.sleep(99)\n"
        "    return [[-0.5, float('7' in text) - 1] for text in texts]\n"
    )
    options = "attack --model victim.py:model --data texts.txt --out out --recipe ar-attack1"
    command, results = (
        [sys.executable, "-m", "mihakk", *options.split()],
        tmp_path / "out/results.jsonl",
    )
    (tmp_path / "hang").touch()
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not (results.exists() and results.stat().st_size):
            time.sleep(0.05)
        process.kill()
    assert 0 < results.read_bytes().count(b"\n") < 300
    (tmp_path / "hang").unlink()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert sorted(pd.read_json(results, lines=True).row) == list(range(300))
