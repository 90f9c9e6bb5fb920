import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mihakk import audit
from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import arabic_words
from mihakk.attack.greedy import GreedySearch
from mihakk.attack.recipes import RECIPES, Recipe
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.victims.victim import Victim
from tests.attack.searching import searched
from tests.text_models import Recording, hashed_words, messy_texts, sentences, stubborn


def answer(model, text):
    return int(np.argmax(model([text])[0]))


@given(messy_texts, st.sampled_from(list(RECIPES)), st.none() | st.integers(1, 30))
def test_contract_of_every_recipe(text, recipe, budget):
    model = Recording(hashed_words)
    line = searched(model, [text], [recipe], query_budget=budget)[0]
    edits = [Edit(**edit) for edit in line["edits"]]
    assert line["queries"] <= (budget or math.inf)
    assert len(set(model.seen)) == len(model.seen) <= line["queries"] + (not text.strip())
    assert len(edits) <= (RECIPES[recipe].search.max_edits or math.inf)
    assert (line["status"] == "untested") == bool(line["reason"])
    if edits:
        assert line["adversarial"] == apply_edits(text, edits)
        assert line["adversarial_prediction"] == answer(hashed_words, line["adversarial"])
    assert (line["status"] == "flipped") == (
        line["adversarial_prediction"] not in (None, line["label"])
    )
    for word in arabic_words(text):
        assert sum(word.start <= edit.end and edit.start <= word.end for edit in edits) <= 1


@given(sentences)
def test_a_flip_has_no_spare_edit(text):
    def model(texts):  # steep enough to need several edits, and not additive
        return [[-2.5, total + np.sin(7 * total)] for _, total in hashed_words(texts)]

    line = audit(model, [text], recipes=["ar-max"]).results[0]
    edits = [Edit(**edit) for edit in line["edits"]]
    for spare in edits * (line["status"] == "flipped"):
        assert answer(model, apply_edits(text, set(edits) - {spare})) == line["label"]


def test_it_finds_every_single_edit_flip_on_the_sample():
    model, (texts, _) = sample_model(), sample_reviews("test")
    lines = audit(model, texts, recipes=["ar-max"], max_edits=1).results
    for text, line in zip(texts, lines, strict=True):
        edits = [edit for word in arabic_words(text) for edit in slips_of(word, "max")]
        answers = set(model.predict([apply_edits(text, [edit]) for edit in edits]))
        assert (line["status"] == "flipped") == (answers != {line["label"]})


def test_unlimited_effort_tries_every_edit():
    text, model = "درس سهل ومفيد", Recording(stubborn)
    searched(model, [text], [Recipe("all", "max", GreedySearch(1, math.inf))])
    edits = [edit for word in arabic_words(text) for edit in slips_of(word, "max")]
    assert set(model.seen) == {text} | {apply_edits(text, [edit]) for edit in edits}


def test_scores_rounded_to_a_plateau_do_not_pass_for_robust():
    strong = {"ممتاز": 4.0, "رائع": 4.5, "مدهش": 5.0}
    text = "قرأت هذا الكتاب أمس فوجدته ممتاز الصنع رائع السرد وكان أثره مدهش في نفسي طوال السفر"

    def api(texts):
        logits = [[1.0, sum(strong.get(word, 0) for word in t.split())] for t in texts]
        return softmax(logits, axis=1).round(2)

    line = audit(api, [text], recipes=["ar-spelling"]).results[0]
    assert (line["status"], len(line["edits"])) == ("flipped", 3)


@pytest.mark.parametrize("needle", ["ممطاز", "الصنغ", "راءع", "السرذ"])
def test_scores_that_move_for_one_edit_alone(needle):
    text = "وجدته ممتاز الصنع رائع السرد"
    done = audit(lambda ts: [[1.0, 3.0 * (needle not in t)] for t in ts], [text], recipes="ar-max")
    assert needle in done.results[0]["adversarial"] and len(done.results[0]["edits"]) == 1


def test_a_very_long_text_takes_few_queries():
    text = " ".join(["كلام"] * 1500 + ["ممتاز"] + ["كلام"] * 1500)
    line = audit(
        lambda ts: [[-1.0, 3.0 * ("ممتاز" in t) - 2] for t in ts], [text], recipes="ar-max"
    )
    assert line.results[0]["status"] == "flipped"
    assert line.results[0]["queries"] < 500


@pytest.mark.parametrize("recipe", ["ar-attack5", "ar-max"])
def test_a_flip_seen_only_at_low_precision_does_not_count(recipe):
    class Noisy(Victim):
        def probabilities(self, texts, exact):
            return np.array([[0.49, 0.51] if exact else [0.51, 0.49] for _ in texts])

    line = audit(Noisy(is_approximate=True), ["درس سهل"], recipes=recipe).results[0]
    assert (line["status"], line["adversarial_prediction"]) == ("held", 1)


@pytest.mark.parametrize("recipe", ["ar-attack5", "ar-spelling"])
def test_too_few_queries_is_untested_and_not_held(recipe):
    text = "درس طويل جدا لكن شرحه سهل ومفيد"
    line = audit(stubborn, [text], recipes=recipe, query_budget=6).results[0]
    assert line["status"] == "untested" and "budget" in line["reason"]


def test_edits_that_a_model_normalises_away_do_not_make_it_look_robust():
    alike = str.maketrans("أإآءئؤصطثسضذظزقغىة", "ااااااتتتتددددككيه")
    short = sample_reviews("train")[0]
    texts = [" ".join(short[start : start + 4]) for start in range(60)]

    def model(texts):
        words = [[word.rstrip("اهي") for word in text.translate(alike).split()] for text in texts]
        return hashed_words([" ".join(each) for each in words])

    recipes = ["ar-spelling", Recipe("all", "spelling", GreedySearch(1, math.inf))]
    found = audit(model, texts, recipes=recipes, max_edits=1).summary["recipes"]
    assert found["ar-spelling"]["flipped"] >= 0.95 * found["all"]["flipped"] > 15
