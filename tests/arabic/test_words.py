import pytest
from hypothesis import given
from hypothesis import strategies as st

from mihakk.arabic.edit import apply_edits, edit_between
from mihakk.arabic.words import arabic_words, first_words, word_spans
from tests.text_models import messy_texts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("مفيد حقًا", ["مفيد", "حقًا"]),
        ("دَرْسٌ سَهْلٌ", ["دَرْسٌ", "سَهْلٌ"]),
        ("سا\u0654ل عنه", ["سا\u0654ل", "عنه"]),
        ("طويـــل", ["طويـــل"]),
        ("\u200fمي\u200cروم\u200e هنا", ["مي\u200cروم", "هنا"]),
        ("ﺩﺭﺱ ﺳﻬﻞ", ["ﺩﺭﺱ", "ﺳﻬﻞ"]),
        ("یکتب", ["یکتب"]),
        ("@سعد انظر http://a.org/درس و www.b.org/سهل a.org/صعب", ["انظر", "و"]),
        ("سعد@مثال.شبكة كتب", ["كتب"]),
        ("#درس_سهل", ["درس", "سهل"]),
        ("سهل،قصير.ومفيد؟", ["سهل", "قصير", "ومفيد"]),
        ("abc ١٢ 12 🙂 ـــ ﷺ", []),
    ],
)
def test_arabic_words(text, words):
    assert [word.text for word in arabic_words(text)] == words


def test_words_of_other_scripts_are_words_but_addresses_are_not():
    text = "don't سهل 12 @name http://a.org"
    assert [text[a:b] for a, b in word_spans(text)] == ["don't", "سهل", "12"]


@given(messy_texts)
def test_words_lie_where_they_say(text):
    for word in arabic_words(text):
        assert text[word.start : word.end] == word.text
        assert len(word.spelling) == len(word.letters) > 0


@given(st.text("ab ", max_size=6), st.text("ab ", max_size=6))
def test_edit_between_turns_one_into_the_other(before, after):
    assert apply_edits(before, [edit_between(before, after, "any")]) == after


def test_first_words_keeps_the_spacing():
    assert first_words("أ\t ب\nج د", 3) == "أ\t ب\nج"
    assert first_words("أ ب ", 2) == "أ ب "
