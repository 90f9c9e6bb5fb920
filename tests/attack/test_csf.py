import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mihakk import audit
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.attack.csf import PaperSearch
from mihakk.attack.recipes import Recipe
from tests.attack.searching import searched
from tests.text_models import Recording, hashed_words, plain_words, sentences, stubborn

TEXT = "درس طويل جدا لكن شرحه سهل ومفيد"


def attack(model, text, recipe, **options):
    return audit(model, [text], recipes=[recipe], **options).results[0]


def edited_words(line):
    pairs = zip(line["text"].split(), line["adversarial"].split(), strict=True)
    return {index for index, (before, after) in enumerate(pairs) if before != after}


@given(st.lists(plain_words, min_size=3, max_size=8, unique=True), st.sampled_from([0, 1, 3]))
def test_ranking_follows_the_papers_formula(words, lambda_):
    def f(part):
        return softmax(stubborn([" ".join(part)])[0])[1]

    scores = [
        f(words[: i + 1]) - f(words[:i]) + lambda_ * (f(words[i:]) - f(words[i + 1 :]))
        for i in range(len(words))
    ]
    line = attack(stubborn, " ".join(words), Recipe("two", "auditory", PaperSearch(2, lambda_)))
    assert sorted(scores[i] for i in edited_words(line)) == pytest.approx(sorted(scores)[-2:])


def test_n_words_take_2n_queries_and_one_for_the_edits():
    model = Recording(hashed_words)
    assert searched(model, [TEXT], ["ar-attack5"])[0]["queries"] == len(model.seen) == 2 * 7 + 1


@given(sentences, st.integers(0, 9))
def test_each_recipe_contains_the_smaller_ones(text, seed):
    recipes = ["ar-attack1", "ar-attack2", "ar-attack5"]
    lines = audit(hashed_words, [text], recipes=recipes, seed=seed).results
    one, two, five = ({tuple(edit.values()) for edit in line["edits"]} for line in lines)
    assert one <= two <= five
    assert [len(one), len(two), len(five)] == [min(k, len(text.split())) for k in (1, 2, 5)]


def test_the_seed_picks_among_a_words_letters():
    picks = {
        attack(stubborn, "تصدير", "ar-attack1", seed=seed)["adversarial"] for seed in range(20)
    }
    assert picks == {"طصدير", "تسدير", "تصضير"}


def leaning_on(word):
    return lambda texts: [[-0.1, 2.0 * (word in text) + 0.01 * len(text)] for text in texts]


def test_a_latin_word_passes_its_turn():
    assert attack(leaning_on("good"), "good سهل", "ar-attack1")["adversarial"] == "good صهل"


def test_an_arabic_word_with_no_edit_keeps_its_turn():
    recipe = Recipe("replace", lambda word: auditory_edits(word, "replace"), PaperSearch(1))
    line = attack(leaning_on("جميل"), "جميل سهل", recipe)
    assert (line["status"], line["edits"]) == ("untested", [])


def test_stopping_at_the_first_flip():
    def model(texts):
        return [[0.5, 3.0 * ("سهل" in text)] for text in texts]

    early = Recipe("early", "auditory", PaperSearch(5, stop_at_first_flip=True))
    assert attack(model, TEXT, early)["adversarial"] == TEXT.replace("سهل", "صهل")
    assert len(attack(model, TEXT, "ar-attack5")["edits"]) == 5


def test_random_ranking_asks_nothing_but_the_result():
    recipe = Recipe("random", "auditory", PaperSearch(1, ranking="random"))
    lines = [attack(stubborn, TEXT, recipe, seed=seed) for seed in range(12)]
    assert {line["queries"] for line in lines} == {2}
    assert len({min(edited_words(line)) for line in lines}) > 3


def test_a_model_that_refuses_the_empty_text_is_still_attacked():
    def model(texts):
        return stubborn(texts) if all(texts) else np.full((len(texts), 2), np.nan)

    line = attack(model, TEXT, "ar-attack5")
    assert (line["status"], len(line["edits"])) == ("held", 5)
