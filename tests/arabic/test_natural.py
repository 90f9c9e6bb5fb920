import json
import re
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mihakk import audit
from mihakk.arabic.edit import apply_edits
from mihakk.arabic.natural import draw_slips, fitted_rates, natural_slips, places_in
from mihakk.arabic.words import arabic_words
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.runs.rates import clustered_rate, rate
from tests.text_models import messy_texts, plain_words


def shares(text, draws=3000):
    rng, words = Random(0), arabic_words(text)
    drawn = Counter(apply_edits(text, draw_slips(words, rng)) for _ in range(draws))
    return Counter({spelt: count / draws for spelt, count in drawn.items()})


def test_a_slip_is_drawn_at_its_rate_for_that_letter_and_place():
    assert shares("أنصح")["انصح"] == pytest.approx(fitted_rates()["first"]["أ"]["ا"], abs=0.03)
    assert shares("رواية")["روايه"] == pytest.approx(fitted_rates()["last"]["ة"]["ه"], abs=0.03)
    assert shares("كتاب")["كتاب"] > 0.9 and not shares("كتاب")["كطاب"]
    assert shares("وجميل")["و جميل"] > 0.3 and not shares("وسائل")["و سائل"]


@pytest.mark.parametrize("pair", ["الى>إلى", "مدرسه>مدرسة", "ايضا>أيضا", "و جميل>وجميل"])
def test_a_misspelt_text_is_varied_towards_the_right_spelling_too(pair):
    written, right = pair.split(">")
    assert 0.3 < shares(written)[right] < 0.9


@given(plain_words)
def test_every_letter_has_a_place(word):
    assert len(places_in(word)) == len(word)


@given(messy_texts, st.integers(0, 99))
def test_a_draw_has_at_most_one_known_slip_a_word(text, seed):
    words = arabic_words(text)
    edits = draw_slips(words, Random(seed))
    assert set(edits) <= {slip for word in words for slip in natural_slips(word)}
    for word in words:
        assert sum(word.start <= edit.end and edit.start <= word.end for edit in edits) <= 1


def test_the_script_gives_the_rates_that_ship(shared):
    from benchmarks.arabic.essays import arabic_pairs
    from benchmarks.arabic.rates import fit

    assert json.loads(json.dumps(fit(arabic_pairs("train")))) == fitted_rates()


def test_it_changes_as_many_words_as_other_writers_do(shared):
    from benchmarks.arabic.essays import arabic_pairs

    pairs = arabic_pairs("dev")
    words = arabic_words(" ".join(corrected for _, corrected in pairs))
    real = sum(written != corrected for written, corrected in pairs)
    assert len(draw_slips(words, Random(0))) == pytest.approx(real, rel=0.2)


def test_its_rates_are_means_over_the_draws_and_cost_ten_queries_a_text():
    texts, labels = sample_reviews("test")
    done = audit(sample_model(), texts, labels)
    assert re.findall(r"ar-\w+", done.verdict.sentence)[0] == "ar-natural"
    lines = [line for line in done.results if line["recipe"] == "ar-natural"]
    right = np.array([np.equal(line["draws"], line["label"]) for line in lines])
    was_right = np.array([line["status"] != "skipped" for line in lines])
    found = done.summary["recipes"]["ar-natural"]
    assert found["flip_rate"]["value"] == pytest.approx(1 - right[was_right].mean())
    assert found["accuracy_under_attack"]["value"] == pytest.approx(right.mean())
    assert max(line["queries"] for line in lines) <= 10
    assert found["flipped"] == (~right[was_right, 0]).sum()


def test_a_wrong_answer_that_a_slip_puts_right_counts_for_the_model():
    done = audit(
        lambda texts: [[1.5, 3.0 * ("أ" not in t)] for t in texts], ["أنصح"], [1], "ar-natural"
    )
    found = done.summary["recipes"]["ar-natural"]
    assert found["skipped"] == 1 and 0 < found["accuracy_under_attack"]["value"] < 1


@pytest.mark.parametrize("sameness", [0.02, 0.3, 30])
def test_the_interval_holds_however_alike_the_draws_of_a_text_are(sameness):
    rng, held = np.random.default_rng(0), 0
    for _ in range(400):
        hits = rng.binomial(9, rng.beta(0.05 / sameness, 0.95 / sameness, 100))
        share = clustered_rate(Counter(hits.tolist()), 9)
        held += share["low"] <= 0.05 <= share["high"]
    assert held >= 0.93 * 400


def test_draws_that_all_agree_count_as_one():
    assert clustered_rate({0: 90, 9: 10}, 9)["high"] == pytest.approx(rate(10, 100)["high"])
