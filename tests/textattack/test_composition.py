import random
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from textattack import Attack
from textattack.attack_results import SuccessfulAttackResult
from textattack.constraints.overlap import LevenshteinEditDistance, MaxWordsPerturbed
from textattack.constraints.pre_transformation import (
    InputColumnModification,
    MaxModificationRate,
    RepeatModification,
    StopwordModification,
)
from textattack.goal_functions import TargetedClassification, UntargetedClassification
from textattack.search_methods import (
    AlzantotGeneticAlgorithm,
    BeamSearch,
    GreedySearch,
    GreedyWordSwapWIR,
)
from textattack.shared import AttackedText
from textattack.transformations import (
    CompositeTransformation,
    WordDeletion,
    WordSwapNeighboringCharacterSwap,
)

from mihakk.arabic.negation import is_negation
from mihakk.arabic.words import arabic_words
from mihakk.textattack import (
    AdaptiveGreedySearch,
    ArabicAuditorySwap,
    ArabicAugmenter,
    ArabicMaxSwap,
    CSFSearch,
)
from tests.text_models import messy_texts, stubborn
from tests.textattack.wrappers import FunctionWrapper

TEXT = "دَرْسٌ طويل جدًا لكن شرحه #سهل_ومفيد easy"
OUR_SEARCHES = [CSFSearch, AdaptiveGreedySearch]


def attack(search, swap=None, constraints=(), model=stubborn, text=TEXT):
    goal = UntargetedClassification(FunctionWrapper(model))
    return Attack(goal, list(constraints), swap or ArabicAuditorySwap(), search).attack(text, 1)


def changed(result):
    pairs = zip(result.original_text().split(), result.perturbed_text().split(), strict=True)
    return [before for before, after in pairs if before != after]


def test_a_words_edits_are_offered_at_its_first_fragment():
    text = AttackedText("هَذَا دَرْسٌ")
    assert text.words == ["ه", "ذ", "ا", "د", "ر", "س"]
    swap = ArabicAuditorySwap()
    offers = {i: {v.text for v in swap(text, indices_to_modify=[i])} for i in range(6)}
    assert offers.pop(0) == {"هَذَاا دَرْسٌ"}
    assert offers.pop(3) == {"هَذَا ضَرْسٌ", "هَذَا دَرْصٌ"}
    assert not any(offers.values())


@pytest.mark.parametrize("swap", [ArabicAuditorySwap, ArabicMaxSwap])
@pytest.mark.parametrize(
    "search",
    [
        GreedyWordSwapWIR,
        GreedySearch,
        lambda: BeamSearch(2),
        lambda: AlzantotGeneticAlgorithm(pop_size=4, max_iters=2),
    ],
)
def test_our_swaps_under_stock_searches(search, swap):
    def model(texts):
        return [[1.0, sum(w in t.split() for w in ("دَرْسٌ", "جدًا")) * 1.5] for t in texts]

    result = attack(search(), swap(), [RepeatModification()], model)
    assert result.perturbed_text().endswith("easy")
    assert (
        result.diff_color("file")[1].replace("[[", "").replace("]]", "") == result.perturbed_text()
    )
    if not isinstance(search(), AlzantotGeneticAlgorithm):
        assert isinstance(result, SuccessfulAttackResult)
        assert len(result.perturbed_result.attacked_text.attack_attrs["modified_indices"]) <= 4


@pytest.mark.parametrize("search", OUR_SEARCHES)
def test_our_searches_take_stock_swaps(search):
    swap = CompositeTransformation(
        [WordSwapNeighboringCharacterSwap(random_one=False), ArabicAuditorySwap()]
    )
    result = attack(search(1), swap, model=lambda ts: [[1.0, 2.0 * ("easy" in t)] for t in ts])
    assert isinstance(result, SuccessfulAttackResult) and changed(result) == ["easy"]


def test_our_searches_refuse_what_is_no_word_swap():
    with pytest.raises(ValueError, match="incompatible"):
        attack(CSFSearch(), WordDeletion())


@pytest.mark.parametrize("search", OUR_SEARCHES)
@pytest.mark.parametrize(
    "constraint",
    [MaxWordsPerturbed(2), LevenshteinEditDistance(2), MaxModificationRate(0.1, min_threshold=2)],
)
def test_constraints_hold_for_the_edits_together(search, constraint):
    assert (
        len(changed(attack(search(), constraints=[constraint], text="درس طويل جدا لكن سهل"))) == 2
    )


@pytest.mark.parametrize("search", OUR_SEARCHES)
def test_stop_words_are_whole_words(search):
    constraint = StopwordModification({"جدًا"})
    assert changed(attack(search(), constraints=[constraint], text="سهل جدًا")) == ["سهل"]


@pytest.mark.parametrize("search", OUR_SEARCHES)
def test_a_targeted_goal_with_three_classes(search):
    def model(texts):
        return [[1.5 * ("درس" not in t), 1.0, 3.0 * ("سهل" not in t) - 1] for t in texts]

    goal = TargetedClassification(FunctionWrapper(model), target_class=2)
    result = Attack(goal, [], ArabicAuditorySwap(), search(1)).attack("درس طويل سهل", 1)
    assert (result.perturbed_result.output, result.perturbed_text()) == (2, "درس طويل صهل")


@pytest.mark.parametrize("search", OUR_SEARCHES)
def test_sentence_pairs_stay_pairs(search):
    def model(pairs):
        assert all(len(pair) == 2 for pair in pairs)
        return np.array([[1.0, 2.0 * ("سهل" in b) + 3.0 * ("سهل" in a) - 2.5] for a, b in pairs])

    pair = OrderedDict(premise="درس\nسهل", hypothesis="شرح سهل")
    frozen = InputColumnModification(["premise", "hypothesis"], {"premise"})
    result = attack(search(1), constraints=[frozen], model=model, text=pair)
    assert result.perturbed_result.attacked_text.tokenizer_input == ("درس\nسهل", "شرح صهل")
    assert isinstance(result, SuccessfulAttackResult)


def test_words_perturbed_counts_whole_words():
    result = attack(CSFSearch(5), text="هَذَا دَرْسٌ سَهْلٌ")
    before, after = result.original_result.attacked_text, result.perturbed_result.attacked_text
    assert (before.num_words, before.all_words_diff(after)) == (3, {0, 1, 2})


@pytest.mark.parametrize("edits", ["auditory", "spelling", "visual"])
@given(st.integers())
def test_the_augmenter_changes_its_share_of_the_words(edits, seed):
    random.seed(seed)
    text = "قرأت درسًا طويلا شرحه"
    augmenter = ArabicAugmenter(edits, pct_words_to_swap=0.5, transformations_per_example=3)
    copies = augmenter.augment(text)
    assert len(set(copies)) == 3
    for copy in copies:
        assert sum(a != b for a, b in zip(text.split(), copy.split(), strict=True)) == 2


def test_the_augmenters_share_is_of_whole_words():
    words = ["دَرْسٌ"] * 40
    (copy,) = ArabicAugmenter("auditory", pct_words_to_swap=0.1).augment(" ".join(words))
    assert sum(word != words[0] for word in copy.split()) == 4


@given(messy_texts, st.booleans())
def test_the_augmenter_takes_any_text(text, high_yield):
    augmenter = ArabicAugmenter("max", pct_words_to_swap=0.8, high_yield=high_yield)
    for copy in augmenter.augment(text):
        assert abs(len(copy) - len(text)) <= len(arabic_words(text))
        has_edits = any(not is_negation(word.text) for word in arabic_words(text))
        assert (copy != text) == has_edits or high_yield


def test_the_natural_augmenter_keeps_to_the_writers_rates():
    random.seed(0)
    augmenter = ArabicAugmenter("natural", pct_words_to_swap=0.9)
    copies = [augmenter.augment("أنصح كل قارئ")[0] for _ in range(400)]
    assert 0.45 < sum(copy.startswith("انصح") for copy in copies) / 400 < 0.6
    assert sum(" كل " in copy for copy in copies) > 380
    assert augmenter.augment("easy") == ["easy"]
