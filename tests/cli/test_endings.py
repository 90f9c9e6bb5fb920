"""Only a verdict gives the statuses 0, 1 and 3."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

VICTIM = """
import asyncio, os, signal
def model(texts): return [[-1.0, len(text) - 9.0] for text in texts]
def cancelled(texts): raise asyncio.CancelledError
def terminated(texts): os.kill(os.getpid(), signal.SIGTERM)
def named(texts): return model(texts)
named.classes_ = ["no\\u202e", "yes\\nPassed"]
"""
OPTIONS = "attack --data texts.txt --out out --recipe ar-attack1 --model"


@pytest.fixture
def attack(mihakk_command):
    Path("victim.py").write_text(VICTIM)
    Path("texts.txt").write_text("درس سهل\nشرح طويل ممل\n", encoding="utf-8")
    return lambda name, *more: mihakk_command(*OPTIONS.split(), f"victim.py:{name}", *more)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("cancelled", [], "CancelledError"),
        ("terminated", [], "Interrupted"),
        ("model", ["--fail-under", "nan"], "from 0 to 1"),
    ],
)
def test_what_is_no_verdict_gives_2(attack, model, options, cause):
    status, printed = attack(model, *options)
    assert status == 2 and cause in printed and "Traceback" not in printed


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize("redirection", ["", ">&-", "2>&1"])
def test_a_verdict_that_could_not_be_shown_gives_2(attack, redirection):
    assert attack("model")[0] == 0
    reader, writer = os.pipe()
    os.close(reader)
    command = f'exec "$0" -m mihakk {OPTIONS} victim.py:model {redirection}'
    assert subprocess.run(["sh", "-c", command, sys.executable], stdout=writer).returncode == 2
    os.close(writer)


def test_a_class_name_cannot_reorder_or_forge_a_line(attack):
    Path("texts.txt").write_text("درس سهل\tx\nشرح طويل ممل\ty\n", encoding="utf-8")
    printed = attack("named")[1] + attack("named", "--label-map", "x=0,y=1")[1]
    assert "\u202e" not in printed + Path("out/report.html").read_text(encoding="utf-8")
    assert sum(line.startswith("Passed") for line in printed.splitlines()) == 1


def test_the_demo_spares_a_page_that_is_not_its_own(mihakk_command):
    Path("report.html").write_text("mine")
    assert mihakk_command("demo", "--out", ".")[0] == 2
    assert Path("report.html").read_text() == "mine"
