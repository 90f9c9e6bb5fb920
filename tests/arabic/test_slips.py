import re
import unicodedata

import pytest
from hypothesis import given

from mihakk.arabic import kinds
from mihakk.arabic.edit import apply_edits, edit_between
from mihakk.arabic.edit_sets import edits_in
from mihakk.arabic.glossary import KINDS
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.arabic.negation import is_negation
from mihakk.arabic.orthography import other_words
from mihakk.arabic.slips import SLIP_SETS, _slip_sets, slips_of
from mihakk.arabic.words import arabic_words
from tests.text_models import messy_texts, plain_words


def spellings(word, slip_set):
    return {apply_edits(word, [edit]) for edit in slips_of(arabic_words(word)[0], slip_set)}


@pytest.mark.parametrize("slip_set", [*SLIP_SETS, "natural", "typos"])
@given(messy_texts)
def test_contract_of_every_set(slip_set, text):
    for word in arabic_words(text):
        edits = edits_in(word, slip_set)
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
        ("وجميل", "و_جميل", "وج_ميل"),
        ("وسائل", "وساءل", "و_سائل"),
        ("كتبوا", "كتبو", "كتبوى"),
        ("مسؤول", "مسئول", "مسول"),
        ("كثيرا", "كتيرا", "كسيرا"),
        ("هكذا", "هكدا", "هكظا"),
        ("سا\u0654ل", "سال", "س\u0654ل"),
    ],
)
def test_spelling_slips_fall_where_writers_make_them(word, made, never):
    found = {spelt.replace(" ", "_") for spelt in spellings(word, "spelling")}
    assert set(made.split()) <= found and never not in found


@pytest.mark.parametrize(
    "change", ["كتاب كطاب", "لكن لقن", "قدر قذر", "قلب كلب", "بيت بيط", "شكرا شكره", "جدًا جضًا"]
)
def test_what_no_writer_does_is_left_to_the_attacker(change):
    word, spelt = change.split()
    assert spelt in spellings(word, "max") - spellings(word, "spelling")


def test_it_covers_most_real_errors(shared):
    from benchmarks.arabic.essays import covered_share

    assert covered_share("spelling", "dev")["value"] >= 0.7


def test_an_edit_that_makes_another_word_is_marked():
    def made(text, spelt):
        return other_words(text, [edit_between(text, spelt, "any")])

    assert made("في قلب أمي", "في كلب أمي") == ["كلب"]
    assert made("في قلب أمي", "في قللب أمي") == made("على أمي", "علي أمي") == []


NEGATIONS = "لا ولا لم لن ما ليس ليست فليس لست غير بدون مش مافيش معجبنيش لايوجد لَمْ ﻻ"


@pytest.mark.parametrize("name", ["natural", "spelling", "visual", "typos", "max"])
def test_only_the_papers_rule_breaks_or_makes_a_negation(name):
    for negation in NEGATIONS.split():
        before, word, _ = arabic_words(f"هذا {negation} جميل")
        assert edits_in(word, name) == [] != edits_in(word, "auditory")
        assert not any(edit.joins_words for edit in edits_in(before, name))
    for word in arabic_words("له لاحظ ماء نم عير ليث لمن"):
        for edit in edits_in(word, name):
            assert set(word.after(edit).split()).isdisjoint(NEGATIONS.split())


@pytest.mark.parametrize("word", ["مدهش", "لاعب", "ماهر", "لامع", "غيرة"])
def test_a_word_that_only_looks_like_a_negation_is_edited(word):
    assert spellings(word, "max")


def test_every_kind_is_explained_by_an_edit_of_that_kind():
    made = set()
    for kind, (_, before, after) in KINDS.items():
        word = arabic_words(before)[0]
        edits = [e for name in ("max", "natural", "typos") for e in edits_in(word, name)]
        assert (kind, after) in {(e.kind, apply_edits(before, [e])) for e in edits}
        made |= {edit.kind for edit in edits}
    assert made == set(KINDS)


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
        for spelt in spellings(word, slip_set) - spellings(word, "max"):
            assert slip_set == "auditory" and (is_negation(word) or is_negation(spelt))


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
