import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from transformers import (
    AutoModel,
    GPT2Config,
    GPT2ForSequenceClassification,
    RobertaConfig,
    RobertaForSequenceClassification,
    pipeline,
)

from mihakk import audit
from mihakk.attack.sample import sample_reviews
from mihakk.errors import InputError
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import load_classifier
from mihakk.victims.transformer import window_of

TEXTS = sample_reviews("test")[0]


@pytest.mark.parametrize(
    "output",
    [
        [[0.2, 0.8], [0.5, 0.5]],
        np.log([[0.2, 0.8], [0.5, 0.5]]),
        torch.tensor([[3, 3 + np.log(4)], [0.5, 0.5]], requires_grad=True),
        [[0.198, 0.792], [0.51, 0.51]],
        [0.8, 0.5],
        [[np.log(4)], [0.0]],
        [{"pos": 0.8, "neg": 0.2}, {"neg": 0.5, "pos": 0.5}],
        [[{"label": "pos", "score": p}, {"label": "neg", "score": 1 - p}] for p in (0.8, 0.5)],
    ],
)
def test_every_form_of_score_reads_the_same(output):
    probabilities = load_victim(lambda texts: output).probabilities(["أ", "ب"], True)
    np.testing.assert_allclose(probabilities, [[0.2, 0.8], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (np.array([1, 0]), "returned labels"),
        (["pos", "neg"], "row of scores"),
        ([[0.1, np.nan], [0.5, 0.5]], "NaN"),
        ([[0.1, 0.9]], "shape"),
        (None, "shape"),
        ([{"label": "pos", "score": 0.9}] * 2, "every class"),
    ],
)
def test_bad_scores_name_their_cause(output, cause):
    with pytest.raises(InputError, match=cause):
        load_victim(lambda texts: output).probabilities(["أ", "ب"], True)


def test_a_keras_model():
    keras = pytest.importorskip("keras")
    tf = pytest.importorskip("tensorflow")
    texts, labels = sample_reviews("train")
    keras.utils.set_random_seed(0)
    words = keras.layers.TextVectorization(output_mode="multi_hot")
    words.adapt(texts)
    head = keras.Sequential([keras.layers.Dense(1, activation="sigmoid")])
    head.compile(keras.optimizers.Adam(0.1), "binary_crossentropy")
    head.fit(words(texts), np.array(labels), epochs=5, verbose=0)
    done = audit(lambda batch: head(words(tf.constant(batch))), texts[:6], labels[:6], "ar-max")
    assert done.summary["recipes"]["ar-max"]["flipped"] >= 3


def one_at_a_time(model, tokenizer, texts):
    with torch.no_grad():
        rows = [
            model(**tokenizer(t, truncation=True, return_tensors="pt")).logits[0] for t in texts
        ]
    return torch.stack(rows).softmax(1).numpy()


def test_batching_and_kernels_leave_the_scores_alone(tiny_bert):
    model, tokenizer = load_classifier(str(tiny_bert))
    texts = ["", *TEXTS, TEXTS[0] * 30, TEXTS[0]]
    victim = load_victim((model, tokenizer), "bf16", batch_size=4)
    expected = one_at_a_time(model, tokenizer, texts)
    np.testing.assert_allclose(victim.probabilities(texts, True), expected, atol=1e-5)
    np.testing.assert_allclose(victim.probabilities(texts, False), expected, atol=0.03)
    assert model.dtype == torch.float32


def test_a_decoder_without_padding(tiny_bert):
    _, tokenizer = load_classifier(str(tiny_bert))
    config = GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
    model = GPT2ForSequenceClassification(config).eval()
    scores = load_victim((model, tokenizer)).probabilities(TEXTS, True)
    np.testing.assert_allclose(scores, one_at_a_time(model, tokenizer, TEXTS), atol=1e-5)


def test_the_window_allows_for_robertas_offset_positions(tiny_bert):
    _, tokenizer = load_classifier(str(tiny_bert))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = RobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=20, **sizes)
    assert window_of(RobertaForSequenceClassification(config), tokenizer) == 18


def test_words_past_the_window_are_not_queried(tiny_bert):
    text = " ".join(["كتاب ممتاز"] * 1500)
    for line in audit(tiny_bert, [text]).results:
        assert line["queries"] < 700
        assert all(edit["start"] < 62 * 6 for edit in line["edits"])
        assert line["adversarial"].endswith(text[400:])


def test_a_pipeline_is_read_as_its_model(tiny_bert):
    classifier = pipeline("text-classification", str(tiny_bert))
    assert audit(classifier, TEXTS[:3]).results == audit(tiny_bert, TEXTS[:3]).results


def test_a_model_with_no_trained_head_is_refused(tiny_bert, tmp_path):
    shutil.copytree(tiny_bert, tmp_path, dirs_exist_ok=True)
    AutoModel.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a trained classifier"):
        load_victim(tmp_path)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("carrier", ["auto_map", "weights", "pickle"])
def test_loading_runs_none_of_the_models_code(carrier, tiny_bert, tmp_path):
    model, proof = shutil.copytree(tiny_bert, tmp_path / "model"), tmp_path / "ran"
    if carrier == "auto_map":
        (model / "own.py").write_text(f"open({str(proof)!r}, 'w').close()")
        config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
        (model / "config.json").write_text(json.dumps(config))
    elif carrier == "weights":
        (model / "model.safetensors").unlink()
        torch.save({"weight": Payload(proof)}, model / "pytorch_model.bin")
    else:
        model = tmp_path / "model.pkl"
        model.write_bytes(pickle.dumps(Payload(proof)))
    with pytest.raises(InputError, match=r"file\.py:name"):
        load_victim(model)
    assert not proof.exists()
