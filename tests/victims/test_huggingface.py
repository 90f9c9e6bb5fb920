import json
import shutil

import numpy as np
import peft
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    pipeline,
)

from mihakk import audit
from mihakk.attack.sample import sample_reviews
from mihakk.errors import InputError
from mihakk.victims import pretrained
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import load_classifier
from mihakk.victims.transformer import Transformer
from tests.text_models import messy_texts, small_classifier

TEXTS = sample_reviews("test")[0]
UNSET = int(1e30)


@pytest.fixture
def tokenizer(tiny_bert):
    tokenizer = load_classifier(str(tiny_bert))[1]
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    return tokenizer


def assert_scores_are_the_pipelines(victim, classify, texts):
    rows = [{e["label"]: e["score"] for e in row} for row in classify(texts, top_k=None)]
    expected = np.array([[row[name] for name in victim.class_names] for row in rows])
    np.testing.assert_allclose(victim.probabilities(texts, True), expected, atol=1e-4)
    assert victim.own_answers(texts) == expected.argmax(1).tolist()


def pipeline_of(model, tokenizer, **options):
    return pipeline("text-classification", model, tokenizer=tokenizer, **options)


def test_with_no_stated_length_all_positions_are_read(tokenizer):
    tokenizer.model_max_length = UNSET
    model, texts = small_classifier("llama", max_position_embeddings=8192), [" ".join(TEXTS * 3)]
    assert 600 < len(tokenizer.encode(texts[0])) < 8192
    victim = load_victim((model, tokenizer))
    assert_scores_are_the_pipelines(victim, pipeline_of(model, tokenizer), texts)
    assert victim.visible(texts[0]) == (0, len(texts[0]))


def test_a_pipelines_own_length_is_kept(tiny_bert):
    classify = pipeline("text-classification", str(tiny_bert), truncation=True, max_length=5)
    assert_scores_are_the_pipelines(load_victim(classify), classify, TEXTS)
    assert classify.tokenizer.model_max_length == 64


@pytest.mark.parametrize(("kind", "pad"), [("gpt2", 4), ("llama", 4), ("fnet", 0)])
def test_answers_do_not_depend_on_the_batch(kind, pad, tokenizer):
    model = small_classifier(kind, pad_token_id=pad)
    if kind == "fnet":  # it has no mask
        tokenizer.model_input_names = ["input_ids"]
    victim = load_victim((model, tokenizer))
    assert_scores_are_the_pipelines(victim, pipeline_of(model, tokenizer), TEXTS)


@pytest.mark.parametrize(
    ("problem", "outputs", "cause"),
    [
        (None, 1, "threshold"),
        ("regression", 1, "threshold"),
    ],
)
def test_a_rating_with_no_threshold_is_refused(problem, outputs, cause, tokenizer):
    model = small_classifier("bert", num_labels=outputs, problem_type=problem)
    model.classifier.bias.data += 3
    model.classifier.weight.data *= 0.2
    with pytest.raises(InputError, match=cause):
        audit((model, tokenizer), TEXTS)


def test_one_logit_is_judged_at_zero(tiny_bert):
    two, tokenizer = load_classifier(str(tiny_bert))
    one = type(two).from_pretrained(tiny_bert, num_labels=1, ignore_mismatched_sizes=True)
    one.classifier.load_state_dict(
        {k: v[1:] - v[:1] for k, v in two.classifier.state_dict().items()}
    )
    victim = load_victim((one, tokenizer))
    expected = load_victim(tiny_bert).probabilities(TEXTS, True)
    np.testing.assert_allclose(victim.probabilities(TEXTS, True), expected, atol=1e-4)
    assert victim.own_answers(TEXTS) == expected.argmax(1).tolist()


def test_a_digest_covers_weights_settings_and_tokenizer(tiny_bert, tmp_path):
    victim = load_victim(shutil.copytree(tiny_bert, tmp_path / "moved"))
    victim.probabilities(TEXTS, True)
    digests = {victim.digest()}
    assert digests == {load_victim(tiny_bert).digest()}
    model, tokenizer = victim.transformer.model, victim.transformer.tokenizer
    for change in (
        lambda: model.classifier.bias.data.add_(1e-6),
        lambda: model.config.id2label.update({0: "other"}),
        lambda: tokenizer.add_tokens(["كلمةجديدة"]),
        lambda: setattr(tokenizer, "model_max_length", 9),
    ):
        change()
        digests.add(victim.digest())
    assert len(digests) == 5


def test_forgetting_asks_the_model_again(tiny_bert):
    victim = load_victim(tiny_bert)
    victim.probabilities(TEXTS, True)
    victim.transformer.model.classifier.bias.data[0] += 100
    assert victim.probabilities(TEXTS, True).argmax(1).any()
    with victim.asked_again():
        assert not victim.probabilities(TEXTS, True).argmax(1).any()


@pytest.fixture(scope="module")
def loaded(tiny_bert):
    return load_classifier(str(tiny_bert))


@settings(max_examples=30)
@given(messy_texts, st.sampled_from(["left", "right"]), st.integers(0, 3000))
def test_cutting_a_long_text_first_changes_no_token(loaded, text, side, blanks):
    model, tokenizer = loaded
    tokenizer.truncation_side = side
    text = " " * blanks + (text + TEXTS[0]) * 150 + " " * blanks
    with torch.no_grad():
        expected = model(**tokenizer(text, truncation=True, return_tensors="pt")).logits
    torch.testing.assert_close(
        Transformer(model, tokenizer).logits([text]), expected, atol=1e-4, rtol=0
    )


def test_the_unread_part_of_a_long_text_is_not_tokenized(tiny_bert, monkeypatch):
    victim, lengths = load_victim(tiny_bert), []
    kind = type(victim.transformer.tokenizer)
    call = kind.__call__
    monkeypatch.setattr(
        kind,
        "__call__",
        lambda self, texts, **o: lengths.extend(map(len, texts)) or call(self, texts, **o),
    )
    victim.probabilities([(" ".join(TEXTS) * 100)[:50_000]], True)
    assert 0 < max(lengths) < 2000


def save_lora(base, folder, **options):
    model = AutoModelForSequenceClassification.from_pretrained(base)
    config = peft.LoraConfig(target_modules=["query", "value"], init_lora_weights=False, **options)
    peft.get_peft_model(model, config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def headless(tiny_bert, tmp_path_factory):
    folder = shutil.copytree(tiny_bert, tmp_path_factory.mktemp("headless"), dirs_exist_ok=True)
    AutoModel.from_pretrained(tiny_bert).save_pretrained(folder)
    return folder


def test_a_lora_folder_answers_as_its_pipeline(headless, tmp_path, monkeypatch):
    folder = save_lora(headless, tmp_path, task_type="SEQ_CLS")
    classify = pipeline("text-classification", str(folder))
    assert_scores_are_the_pipelines(load_victim(folder), classify, TEXTS)
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"mihakk\[lora\]"):
        load_victim(folder)


def test_a_lora_folder_needs_a_head(headless, tmp_path):
    with pytest.raises(InputError, match="not a trained classifier"):
        load_victim(save_lora(headless, tmp_path))


def test_a_lora_folder_imports_nothing(tiny_bert, tmp_path, monkeypatch):
    file = save_lora(tiny_bert, tmp_path) / "adapter_config.json"
    own = {"megatron_config": {"a": 1}, "megatron_core": "own"}
    file.write_text(json.dumps(json.loads(file.read_text()) | own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"file\.py:name"):
        load_victim(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("cause", ["NER", "SetFit", "ONNX", "URL", "ZeroShot", "tokenizer"])
def test_other_kinds_of_model_are_named(cause, tiny_bert, headless, tmp_path):
    model = shutil.copytree(headless, tmp_path / "model")
    if cause == "NER":
        AutoModelForTokenClassification.from_pretrained(tiny_bert).save_pretrained(model)
    elif cause == "SetFit":
        (model / "model_head.pkl").touch()
    elif cause == "ONNX":
        (model / "model.safetensors").rename(model / "model.onnx")
    elif cause == "URL":
        model = "http://localhost:1/predict"
    elif cause == "ZeroShot":
        model = pipeline(
            "zero-shot-classification", small_classifier("bert"), tokenizer=str(tiny_bert)
        )
    else:
        model = tmp_path / "bare"
        load_classifier(str(tiny_bert))[0].save_pretrained(model)
    with pytest.raises(InputError) as raised:
        load_victim(model)
    assert cause in str(raised.value).replace(str(tmp_path), "")
