import re
import unicodedata

import pytest
from hypothesis import given

from mihakk.arabic import kinds
from mihakk.arabic.edit import apply_edits
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.arabic.slips import SLIP_SETS, _slip_sets, slips_of
from mihakk.arabic.words import arabic_words
from tests.text_models import messy_texts, plain_words


def spellings(word, slip_set):
    return {apply_edits(word, [edit]) for edit in slips_of(arabic_words(word)[0], slip_set)}


@pytest.mark.parametrize("slip_set", SLIP_SETS)
@given(messy_texts)
def test_contract_of_every_set(slip_set, text):
    for word in arabic_words(text):
        edits = slips_of(word, slip_set)
        assert len({apply_edits(text, [edit]) for edit in edits}) == len(edits)
        for edit in edits:
            assert text[edit.start : edit.end] == edit.before != edit.after
            assert len(edit.before) <= 1 and len(edit.after) <= 1
            assert word.start <= edit.start and edit.end <= word.end + edit.joins_words
            assert edit.after in ("", " ") or "ARABIC" in unicodedata.name(edit.after)
            assert "Cf" not in map(unicodedata.category, edit.before + edit.after)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("البطحاء", {"البتحاء"}),
        ("لقضية", {"لقدية"}),
        ("كنت", {"كنط"}),
        ("ياسر", {"ياصر"}),
        ("ما", {"ماا"}),
        ("صوت", {"سوت", "صوط"}),
        ("سَهْلٌ", {"صَهْلٌ"}),
        ("قَلَمٌ", {"قَلَمٌا"}),
        ("ﻛﺘﺎﺏ", {"ﻛﻄﺎﺏ"}),
    ],
)
def test_the_papers_rule(word, expected):
    assert spellings(word, "auditory") == expected


def test_the_papers_rule_in_halves():
    with_partner, without = arabic_words("كنت هنا")
    assert auditory_edits(without, "replace") == []
    assert [edit.after for edit in auditory_edits(with_partner, "replace")] == ["ط"]
    assert [edit.after for edit in auditory_edits(with_partner, "add")] == ["ا"]


@pytest.mark.parametrize(
    ("word", "made", "never"),
    [
        ("أنصح", "انصح إنصح", "نصح"),
        ("استمع", "إستمع", "استمعة"),
        ("الأمل", "الامل", "الأملا"),
        ("واضح", "واظح", "وأضح"),
        ("مدرسة", "مدرسه", "مدرسةا"),
        ("نهر", "نهرا", "نةر"),
        ("على", "علي علا", "علىا"),
        ("بيت", "بيط", "بىت"),
        ("كتبوا", "كتبو", "كتبوى"),
        ("مسؤول", "مسئول", "مسول"),
        ("شكرا", "شكرن", "شكراا"),
        ("جدًا", "جضًا", "جدًن"),
        ("سا\u0654ل", "سال", "س\u0654ل"),
    ],
)
def test_spelling_slips_fall_where_writers_make_them(word, made, never):
    assert set(made.split()) <= spellings(word, "spelling")
    assert never not in spellings(word, "spelling")


@given(plain_words)
def test_spelling_slips_are_never_impossible(word):
    impossible = re.compile("[ةى](?=.)|[اآأإ](?=[اآ])|^[ةىؤئ]")
    for spelt in spellings(word, "spelling"):
        assert len(impossible.findall(spelt)) <= len(impossible.findall(word))


def test_nun_and_ya_look_like_ba_only_when_joined():
    assert spellings("من", "visual") == set()
    assert spellings("نم", "visual") == {"بم", "تم", "ثم", "يم"}


@given(plain_words)
def test_max_holds_every_other_set(word):
    for slip_set in SLIP_SETS:
        assert spellings(word, slip_set) <= spellings(word, "max")


def test_max_has_the_keyboard_slips():
    expected = {"سَهل جدا", "سـهل جدا", "سههل جدا", "سل جدا", "س هل جدا", "سهلجدا"}
    assert expected <= spellings("سهل جدا", "max")


def test_one_new_file_adds_a_kind_of_edit(tmp_path, monkeypatch):
    (tmp_path / "persian.py").write_text(
        "from mihakk.arabic.rules import Swap\n"
        "SLIPS, SETS = [Swap('persian', 'ك', 'ک')], ['visual']\n",
        encoding="utf-8",
    )
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    grown = {name for name, slips in _slip_sets().items() if slips != SLIP_SETS[name]}
    assert grown == {"visual", "max"}
