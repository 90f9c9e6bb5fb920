import json
import shutil
from functools import partial
from pathlib import Path
from random import Random

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import pipeline

import mihakk
from mihakk.arabic.edit import apply_edits
from mihakk.arabic.natural import natural_slips
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import arabic_words
from mihakk.attack.results import Example
from mihakk.attack.sample import LABEL_NAMES, sample_reviews
from mihakk.hardening import cure, training
from mihakk.hardening.adversary import Adversary
from mihakk.hardening.judges import UNSEEN
from mihakk.hardening.split import split_rows
from mihakk.hardening.verdict import failures
from mihakk.runs.rates import rate
from mihakk.victims.huggingface import load_classifier
from tests.text_models import messy_texts

TEXTS, LABELS = sample_reviews("train")
QUICK = {"attack_rows": 3, "max_edits": 1, "epochs": 2, "recipes": "ar-spelling"}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def harden(mihakk_command, tiny_bert):
    names = [LABEL_NAMES[label] for label in LABELS]
    pd.DataFrame({"review": TEXTS, "sentiment": names}).to_csv("reviews.csv", index=False)
    return partial(
        mihakk_command, "harden", "--model", tiny_bert, "--data", "reviews.csv", "--out", "out"
    )


def test_plain_from_pretrained_gets_the_protection(harden, tiny_bert, tmp_path):
    source = contents(tiny_bert)
    status, printed = harden()
    record = json.loads((tmp_path / "out/hardening.json").read_bytes())
    before, after = (record[when]["recipes"]["ar-spelling"] for when in ("before", "after"))
    assert status == 0 and "Flip rate under ar-spelling, 2 edits" in printed
    assert after["flipped"] < before["flipped"] and record["fold"] == "safe"
    assert record["training_rows"] + len(record["held_out_rows"]) == len(TEXTS)
    assert contents(tiny_bert) == source

    classify = pipeline("text-classification", "out")
    assert classify("القصة ممتعة جدا") == classify("القصه ممتعـه جدًا")
    assert classify("يا قلبي") != classify("يا كلب")
    undone = [record[when]["slips_undone"]["value"] for when in ("before", "after")]
    assert undone[0] < 0.05 and undone[1] > 0.5 and "typos, which it did not train" in printed
    saved = contents(tmp_path / "out")
    assert not any(text.encode() in content for text in TEXTS for content in saved.values())
    assert ".checkpoint" not in saved

    status, again = harden()
    assert status == 0 and "Clean accuracy" in again and "training:" not in again
    assert contents(tmp_path / "out") == saved
    status, printed = harden("--seed", 1)
    assert status == 2 and "another run" in printed and contents(tmp_path / "out") == saved


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--limit", 20], "at least 50 different texts"),
        (["--label-map", "negative=positive"], "class negative"),
        (["--model", "victim.py:predict"], "Only a Hugging Face model"),
        (["--test-data", "reviews.csv"], "not the same as the training data"),
        (["--recipe", "ar-speling"], "Unknown recipe"),
        (["--out", "."], "already holds reviews.csv"),
    ],
)
def test_mistakes_get_a_message_and_no_model(harden, tmp_path, options, cause):
    status, printed = harden(*options)
    assert status == 2 and cause in printed and "Traceback" not in printed
    assert not list(tmp_path.glob("**/config.json"))


def test_a_stored_record_of_format_1_opens_whole(harden, tiny_bert, tmp_path):
    """Its source model's answers are blanked, since `tiny_bert` differs a little by machine."""
    stored = Path(__file__).with_name("format_1.json").read_bytes()
    record = shutil.copytree(tiny_bert, tmp_path / "out") / "hardening.json"
    record.write_bytes(stored)
    _, printed = harden("--attack-rows", 3)
    assert "Flip rate under ar-spelling" in printed and "training:" not in printed
    assert json.loads(record.read_bytes()) == json.loads(stored)


def test_a_run_begun_with_earlier_edits_is_not_finished_with_new_ones(harden, tmp_path):
    stored = json.loads(Path(__file__).with_name("format_1.json").read_bytes())
    del stored["after"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out/hardening.json").write_text(json.dumps(stored))
    status, printed = harden("--attack-rows", 3)
    assert status == 2 and "an earlier release's edits" in printed


def test_a_run_judged_by_a_chosen_recipe_is_not_taken_for_a_default_one(harden):
    assert harden("--attack-rows", 1, "--epochs", 1, "--recipe", "ar-attack1")[0] != 2
    status, printed = harden("--attack-rows", 1, "--epochs", 1)
    assert status == 2 and "another run" in printed


def test_the_source_is_never_overwritten(harden, tiny_bert, tmp_path):
    (tmp_path / "link").symlink_to(tiny_bert)
    source = contents(tiny_bert)
    status, printed = harden("--out", "link")
    assert status == 2 and "never overwritten" in printed and contents(tiny_bert) == source


def test_a_ruined_model_fails_the_command(harden):
    status, printed = harden("--learning-rate", 0.9, "--fold", "none")
    assert status == 1 and "Failed: " in printed


def test_an_interrupted_run_ends_with_the_same_weights(tiny_bert, tmp_path, monkeypatch):
    mihakk.harden(tiny_bert, TEXTS, LABELS, out=tmp_path / "whole", **QUICK)
    varied, misspell = [], Adversary.__call__

    def interrupted_once(*arguments):
        varied.append(arguments[1])
        if len(varied) == 80:
            raise KeyboardInterrupt
        return misspell(*arguments)

    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(Adversary, "__call__", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        mihakk.harden(tiny_bert, TEXTS, LABELS, out=tmp_path / "resumed", **QUICK)
    with pytest.raises(ValueError, match="Cannot load"):
        load_classifier(str(tmp_path / "resumed"))
    record = mihakk.harden(tiny_bert, TEXTS, LABELS, out=tmp_path / "resumed", **QUICK)
    whole, resumed = (load_file(tmp_path / n / "model.safetensors") for n in ("whole", "resumed"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    assert len(varied) <= 2 * record["training_rows"] + 32


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_at_a_checkpoint_is_named(harden, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", -1)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/..checkpoint.partial").symlink_to("/dev/full")
    status, printed = harden("--attack-rows", 1)
    assert status == 2 and "No space left" in printed and "Traceback" not in printed


def test_without_labels_it_keeps_to_the_source_models_answers(tiny_bert, tmp_path):
    test = sample_reviews("test")[0], None
    record = mihakk.harden(tiny_bert, [*TEXTS, "", "\ud83d"], out=tmp_path, test=test, **QUICK)
    assert record["before"]["accuracy"]["value"] == 1
    assert (record["training_rows"], record["rows_left_out"]) == (len(TEXTS), 2)


def test_a_task_that_hangs_on_spelling_gets_no_fold_that_hides_it(tiny_bert):
    model, tokenizer = load_classifier(str(tiny_bert))
    labels = [0, 1] * 32
    schedule = training.Schedule(20, 4e-3, freeze_embeddings=False, bf16=False)
    for pair, fold in [(["ث", "ت"], "safe"), (["ة", "ه"], "none")]:
        training.fine_tune(model, tokenizer, pair * 32, labels, schedule)
        name, reader = cure.apply_fold(model, tokenizer, pair * 32, labels, "auto")
        assert (name, cure.predictions(model, reader, pair).tolist()) == (fold, [0, 1])
        model, tokenizer = load_classifier(str(tiny_bert))


@pytest.mark.parametrize(
    ("lost", "gained", "fails"), [(40, 5, True), (30, 18, False), (9, 0, False)]
)
def test_only_a_real_loss_of_accuracy_is_a_failure(lost, gained, fails):
    record = {
        "has_labels": True,
        "fold": "sound",
        "before": {"wrong_rows": range(gained), "recipes": {}},
        "after": {"wrong_rows": range(100, 100 + lost), "accuracy": {"total": 1000}},
    }
    assert bool(failures(record)) == fails


@pytest.mark.parametrize(("lost", "gained", "fails"), [(12, 2, True), (5, 3, False)])
def test_a_real_loss_under_an_attack_that_it_did_not_train_on_is_a_failure(lost, gained, fails):
    def stage(standing, other):
        recipes = {"ar-typos": {"standing": standing, "flipped": 9}, "ar-max": other}
        return {"wrong_rows": [], "accuracy": {"total": 100}, "recipes": recipes}

    before = stage([1] * lost + [0] * gained, {"standing": [0], "flipped": 1})
    after = stage([0] * lost + [1] * gained, {"standing": [1]})
    assert bool(failures({"has_labels": True, "before": before, "after": after})) == fails


def under_ordinary_slips(flips, draws, standing, **others):
    natural = {"standing": standing, "flipped": flips, "flip_rate": rate(flips, draws)}
    recipes = {"ar-natural": natural, **others}
    return {"wrong_rows": [], "accuracy": {"total": 100}, "recipes": recipes}


def test_disagreeing_with_the_source_on_clean_texts_is_no_loss_under_ordinary_slips():
    before, after = under_ordinary_slips(5, 180, [9] * 20), under_ordinary_slips(1, 180, [0] * 20)
    assert not failures({"has_labels": False, "before": before, "after": after})
    assert failures({"has_labels": False, "before": before, "after": before})


def test_fewer_flips_among_fewer_correct_answers_are_no_gain():
    before, after = under_ordinary_slips(10, 180, []), under_ordinary_slips(9, 90, [])
    assert "no better" in failures({"has_labels": True, "before": before, "after": after})[0]


@pytest.mark.parametrize(("flips", "fails"), [(60, True), (24, False)])
def test_a_real_rise_in_ordinary_flips_fails_whatever_else_improves(flips, fails):
    before = under_ordinary_slips(20, 900, [], other={"standing": [0], "flipped": 1})
    after = under_ordinary_slips(flips, 900, [], other={"standing": [1]})
    assert bool(failures({"has_labels": True, "before": before, "after": after})) == fails


@given(st.sampled_from(TEXTS))
def test_training_can_make_no_edit_of_the_unseen_attack(text):
    def spellings(edits_of):
        return {apply_edits(text, [e]) for word in arabic_words(text) for e in edits_of(word)}

    unseen = spellings(UNSEEN.edits_of)
    trained = spellings(lambda word: slips_of(word, "max") + natural_slips(word))
    assert unseen and unseen.isdisjoint(trained)


@given(st.lists(st.sampled_from(TEXTS)), st.integers())
def test_no_text_is_both_trained_on_and_held_out(repeats, seed):
    rows = [Example(row, text, 0) for row, text in enumerate(TEXTS + [f" {t}" for t in repeats])]
    train, held_out, gaps, _ = split_rows(rows, None, seed)
    assert {e.text.strip() for e in train}.isdisjoint(e.text.strip() for e in held_out)
    assert len(train) + len(held_out) + sum(gap.count for gap in gaps) == len(rows)


@pytest.fixture(scope="module")
def misspell(tiny_bert):
    model, tokenizer = load_classifier(str(tiny_bert))
    adversary = Adversary(model.get_input_embeddings(), tokenizer)

    def copies(texts, labels, seed=0, places=True):
        def vary(text, spans, gradient, rng):
            made.append(adversary(text, spans if places else [], gradient, rng))
            return made[-1]

        made, truth = [], torch.tensor(labels)
        logits = training._views(model, tokenizer, texts, truth, False, vary, Random(seed))
        return made, logits.log_softmax(-1)[:, range(len(texts)), truth].mean(1).tolist()

    return copies


@given(messy_texts, st.integers(), st.booleans())
def test_slips_touch_only_arabic_words(misspell, text, seed, places):
    def foreign(text):
        return [c for c in text if c.isascii() and c != " "]

    assert foreign(misspell([text * 5], [0], seed, places)[0][0]) == foreign(text * 5)


def test_the_gradient_finds_slips_that_hurt_more_than_random_ones(misspell):
    clean, searched = misspell(TEXTS, LABELS)[1]
    assert clean > misspell(TEXTS, LABELS, places=False)[1][1] > searched
