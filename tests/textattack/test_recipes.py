import json
import pickle
import sys
from dataclasses import replace

import pandas as pd
import pytest
import textattack
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from textattack.attack_results import SuccessfulAttackResult
from textattack.commands.textattack_cli import main
from textattack.datasets import Dataset
from textattack.models.wrappers import HuggingFaceModelWrapper

import mihakk.textattack as ours
from mihakk import audit
from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.words import arabic_words
from mihakk.attack.recipes import RECIPES
from mihakk.attack.sample import sample_reviews
from mihakk.textattack.patches import RECIPE_CLASSES
from mihakk.victims.pretrained import load_classifier
from tests.text_models import hashed_words, messy_texts, stubborn
from tests.textattack.wrappers import FunctionWrapper, attack_own_answer

TEXTS, LABELS = sample_reviews("test")


def build(name, wrapper, **options):
    return getattr(ours, RECIPE_CLASSES[name]).build(wrapper, **options)


def run(attack, texts, labels, **options):
    arguments = textattack.AttackArgs(num_examples=-1, silent=True, disable_stdout=True, **options)
    dataset = Dataset(list(zip(texts, labels, strict=True)))
    return textattack.Attacker(attack, dataset, arguments).attack_dataset()


@pytest.mark.parametrize("name", RECIPES)
@settings(max_examples=25)
@given(messy_texts, st.none() | st.integers(1, 25))
def test_textattack_and_the_engine_agree(name, text, budget):
    attack = build(name, FunctionWrapper(hashed_words), seed=3)
    attack.goal_function.query_budget = budget or float("inf")
    result = attack_own_answer(attack, text)
    recipe = RECIPES[name]
    if recipe.is_random:  # TextAttack makes the first draw alone
        recipe = replace(recipe, search=replace(recipe.search, draws=1))
    line = audit(hashed_words, [text], recipes=[recipe], seed=3, query_budget=budget).results[0]
    assert result.perturbed_text() == (line["adversarial"] or text)
    assert result.num_queries == line["queries"]
    assert isinstance(result, SuccessfulAttackResult) == (line["status"] == "flipped")
    marked = result.diff_color("file")[1]
    assert marked.replace("[[", "").replace("]]", "") == result.perturbed_text()
    assert marked.count("[[") == len(line["edits"])


def test_random_seed_fixes_each_text_whatever_the_order():
    attack = build("ar-attack5", FunctionWrapper(stubborn))

    def perturbed(texts, seed):
        results = run(attack, texts, [1] * len(texts), random_seed=seed)
        return {result.original_text(): result.perturbed_text() for result in results}

    assert perturbed(TEXTS, 1) == perturbed(TEXTS[::-1], 1) != perturbed(TEXTS, 2)
    lines = audit(stubborn, TEXTS, recipes="ar-attack5", seed=1).results
    assert perturbed(TEXTS, 1) == {line["text"]: line["adversarial"] for line in lines}


def test_a_probe_that_flips_is_not_an_adversarial_example():
    text = "درس طويل لكن شرحه سهل"
    model = FunctionWrapper(lambda texts: [[2.5, len(t.split()) - 2.0] for t in texts])
    result = build("ar-attack5", model).attack(text, 1)
    assert not isinstance(result, SuccessfulAttackResult)
    assert len(result.perturbed_text().split()) == 5


class Padded(HuggingFaceModelWrapper):
    pass


def test_dynamic_padding_changes_no_result_and_spares_subclasses(tiny_bert):
    model, tokenizer = load_classifier(str(tiny_bert))
    widths = []
    model.register_forward_pre_hook(
        lambda _, args, inputs: widths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    )
    outcomes = {}
    for kind in (HuggingFaceModelWrapper, Padded):
        widths.clear()
        results = run(build("ar-attack5", kind(model, tokenizer)), TEXTS, LABELS)
        outcomes[kind] = [(type(r), r.perturbed_text(), r.num_queries) for r in results]
        assert (set(widths) == {64}) == (kind is Padded)
    assert outcomes[Padded] == outcomes[HuggingFaceModelWrapper]


def test_rounded_probabilities_are_not_put_through_softmax():
    model = FunctionWrapper(lambda texts: [[0.91, 0.04, 0.04]] * len(texts))
    result = build("ar-attack1", model).attack("سهل", 0)
    assert result.original_result.score == pytest.approx(1 - 0.91 / 0.99)


def test_the_models_own_error_reaches_the_caller():
    def model(texts):
        return softmax(stubborn(texts), axis=1) if texts == ["درس سهل"] else 1 / 0

    with pytest.raises(ZeroDivisionError):
        build("ar-attack5", FunctionWrapper(model)).attack("درس سهل", 1)


@pytest.mark.parametrize("name", RECIPES)
def test_attacks_and_results_pickle(name):
    attack = build(name, FunctionWrapper(hashed_words), seed=0)
    result = pickle.loads(pickle.dumps(attack_own_answer(attack, TEXTS[0])))
    again = attack_own_answer(pickle.loads(pickle.dumps(attack)), TEXTS[0])
    assert again.diff_color("file") == result.diff_color("file")


@pytest.mark.parametrize("name", ["ar-attack5", "ar-max"])
def test_awkward_texts_and_their_logs(name, shared, tmp_path):
    lines = (shared / "cases" / "awkward_texts.jsonl").read_text(encoding="utf-8").split("\n")
    texts = [json.loads(line)["text"] for line in lines if line]
    logs = {"log_to_txt": "a.txt", "log_to_csv": "a.csv", "log_summary_to_json": "a.json"}
    paths = {option: str(tmp_path / file) for option, file in logs.items()}
    results = run(build(name, FunctionWrapper(stubborn)), texts, [1] * len(texts), **paths)
    for text, result in zip(texts, results, strict=True):
        edits = [Edit(*edit) for edit in result.perturbed_result.attacked_text.latest_edits]
        assert result.perturbed_text() == apply_edits(text, edits)
        if name == "ar-attack5":
            assert len(edits) == min(5, len(arabic_words(text)))
        assert ("untested" in result.perturbed_result.attacked_text.attack_attrs) == (not edits)
    assert (tmp_path / "a.csv").read_text(encoding="utf-8").count('"Failed"') == len(texts)


def test_the_stock_train_command_with_our_recipe(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reviews").mkdir()
    texts, labels = sample_reviews("train")
    for split in ("train", "test"):
        pd.DataFrame({"text": texts, "label": labels}).to_csv(f"reviews/{split}.csv", index=False)
    command = (
        f"textattack train --model-name-or-path {tiny_bert} --model-max-length 64 "
        "--dataset reviews --attack ar-max --num-epochs 1 --num-clean-epochs 0 "
        "--num-train-adv-examples 50 --output-dir trained"
    )
    monkeypatch.setattr(sys, "argv", command.split())
    main()
    log = (tmp_path / "trained" / "attack-train-1.csv").read_text(encoding="utf-8")
    assert log.count('"Successful"') == 50
    assert load_classifier("trained/best_model")[0].num_labels == 2


def test_an_attacker_resumes_from_its_checkpoint(tmp_path):
    data, wrapper = Dataset(list(zip(TEXTS, LABELS, strict=True))), FunctionWrapper(hashed_words)
    arguments = textattack.AttackArgs(
        num_examples=12, checkpoint_interval=7, checkpoint_dir=str(tmp_path), silent=True
    )
    whole = textattack.Attacker(build("ar-max", wrapper), data, arguments).attack_dataset()
    (checkpoint,) = map(str, tmp_path.iterdir())
    resumed = textattack.Attacker.from_checkpoint(build("ar-max", wrapper), data, checkpoint)
    assert [r.perturbed_text() for r in resumed.attack_dataset()] == [
        r.perturbed_text() for r in whole
    ]
