import html
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given

from mihakk import audit
from mihakk.arabic.edit import Edit
from mihakk.report.attack import pieces_of
from tests.text_models import hashed_words, messy_texts

MARKUP = "<script>document.title='ran'</script> <img src=x> سهل & </p> درس"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    def model(texts):
        return [[1.0, 2.0 * ("سهل" in text)] for text in texts]

    model.classes_ = ["<b>no</b>", "<i>yes</i>"]
    folder = tmp_path_factory.mktemp("audit")
    audit(model, [MARKUP], out=folder)
    return folder / "report.html"


@given(messy_texts)
def test_pieces_spell_both_texts_and_never_cut_a_word(text):
    line = audit(hashed_words, [text], recipes="ar-max").results[0]
    pieces = pieces_of(text, [Edit(**edit) for edit in line["edits"]])
    assert "".join(piece.before for piece in pieces) == text
    assert "".join(piece.after for piece in pieces) == (line["adversarial"] or text)
    assert not re.search("[ء-ي]\0+[ء-ي]", "\0".join(piece.before for piece in pieces))


def test_the_page_is_self_contained_and_escaped(page):
    source = page.read_text(encoding="utf-8")
    assert not re.search(r'<script|<b>|<i>|<img src=x|(src|href)="(?!data:)', source)
    assert "<mark>سهل</mark>" in source and 'dir="rtl"' in source


def test_a_browser_shows_the_text_as_text(page, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium on PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    assert "<title>Arabic spelling audit" in dom
    assert MARKUP in html.unescape(re.sub("<[^>]*>", "", dom))
