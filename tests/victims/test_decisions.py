"""Each answer in a result is compared with the rule that the model is deployed with."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from transformers import pipeline

from mihakk import audit
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.errors import InputError
from mihakk.victims.deployment import Deployment
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import load_classifier
from tests.text_models import Recording, small_classifier
from tests.textattack.conftest import nltk_stopwords  # noqa: F401

TRAIN, TRAIN_LABELS = sample_reviews("train")
TEXTS, LABELS = (part[:12] for part in sample_reviews("test"))
NAMES = ["praise", "book"]


def positive(texts):
    return sample_model().predict_proba(texts)[:, 1]


def topics(texts):
    return np.column_stack([positive(texts), [0.2 + 0.7 * ("كتاب" in text) for text in texts]])


topics.classes_ = NAMES


def sets_of(marks):
    return [np.flatnonzero(row).tolist() for row in marks]


def assert_answers(done, deployed, text="text", edited="adversarial"):
    assert [r["prediction"] for r in done.results] == list(
        deployed([r[text] for r in done.results])
    )
    flips = [r for r in done.results if r["status"] == "flipped"]
    assert flips and all(r["adversarial_prediction"] != r["label"] for r in flips)
    assert [r["adversarial_prediction"] for r in flips] == list(
        deployed([r[edited] for r in flips])
    )


def logits_of(model, tokenizer):
    @torch.no_grad()
    def logits(texts):
        each = (tokenizer([text], truncation=True, return_tensors="pt") for text in texts)
        return torch.cat([model(**encoded).logits for encoded in each]).numpy()

    return logits


@given(st.integers(0, 100), st.integers(1, 99), st.sampled_from(["one", "two", "sets"]))
def test_a_score_that_equals_its_threshold_has_reached_it(score, bar, form):
    rows = {"one": [score], "two": [100 - score, score], "sets": [0, score]}
    output = np.float32([rows[form], [50.5] * len(rows[form])]) / 100
    output[1] = 0.5 if form == "two" else output[1]
    victim = load_victim(lambda texts: output, use=Deployment(bar / 100, form == "sets"))
    answer = victim.answers(victim.probabilities(["أ", "ب"], True))[0]
    assert (answer in (1, (1,))) == (score >= bar)


@pytest.mark.parametrize(
    ("model", "threshold"),
    [
        (positive, 0.3),
        (sample_model(), 0.3),
        (lambda texts: 1 + 4 * positive(texts), 2.2),
        (lambda texts: sample_model().predict_proba(texts), {"0": 0.7}),
    ],
)
def test_a_threshold_is_attacked_where_it_lies(model, threshold):
    done = audit(model, TEXTS, recipes="ar-max", threshold=threshold)
    assert_answers(done, lambda texts: positive(texts) >= 0.3)
    assert done.outcome == "passed"


def test_a_named_class_wins_from_its_threshold_and_otherwise_the_best_of_the_rest():
    rows = [[0.5, 0.3, 0.2], [0.3, 0.55, 0.15], [0.05, 0.8, 0.15]]
    use = Deployment.of("Toxic=0.2", classes="fine,spam,toxic")
    victim = load_victim(lambda texts: rows, use=use)
    assert victim.answers(victim.probabilities(["أ", "ب", "ج"], True)) == [2, 1, 1]
    with pytest.raises(InputError, match="by its name"):
        audit(lambda texts: rows[:1] * len(texts), TEXTS, threshold=0.2)


def test_classes_cannot_reorder_or_rename_a_models_own():
    assert load_victim(topics, use=Deployment.of(classes="Book,praise")).class_names == NAMES
    with pytest.raises(InputError, match="Leave out --classes"):
        audit(topics, TEXTS, classes=["a", "b"])


def test_a_run_does_not_resume_under_another_threshold(tmp_path):
    audit(positive, TEXTS[:2], threshold=0.3, out=tmp_path)
    with pytest.raises(InputError, match="deployment"):
        audit(positive, TEXTS[:2], threshold=0.3001, out=tmp_path)


@pytest.mark.parametrize("problem", ["regression", None, "multi_label_classification"])
def test_hugging_face_heads_are_read_as_their_pipeline_reads_them(problem, tiny_bert):
    outputs = 3 if problem == "multi_label_classification" else 1
    parts = (
        small_classifier("bert", num_labels=outputs, problem_type=problem),
        load_classifier(str(tiny_bert))[1],
    )
    logits = logits_of(*parts)
    scores = logits if problem == "regression" else lambda texts: expit(logits(texts))
    bar = float(np.median(scores(TEXTS)))
    done = audit(parts, TEXTS, recipes="ar-spelling", threshold=bar)
    assert_answers(done, lambda t: (sets_of if outputs > 1 else np.ravel)(scores(t) >= bar - 1e-7))
    assert done.outcome == "passed"


@pytest.mark.parametrize(
    "head",
    [
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression()),
        MultiOutputClassifier(LinearSVC()),
        DecisionTreeClassifier(random_state=0),
    ],
)
def test_a_multi_label_estimator_is_judged_by_its_predict(head):
    marks = np.column_stack([TRAIN_LABELS, ["كتاب" in text for text in TRAIN]])
    model = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)), head)
    done = audit(model.fit(TRAIN, marks), TEXTS[:6], recipes="ar-max", max_edits=2)
    assert_answers(done, lambda texts: sets_of(model.predict(texts)))


@pytest.mark.parametrize("recipe", ["ar-attack5", "ar-max", "ar-natural"])
def test_changes_to_a_set_are_counted_by_label_and_resume(recipe, tmp_path):
    run = {
        "model": topics,
        "texts": sample_reviews("test")[0],
        "recipes": recipe,
        "threshold": {"praise": 0.7},
        "multi_label": True,
    }
    done = audit(**run, out=tmp_path)
    assert_answers(done, lambda texts: sets_of(topics(texts) >= [0.7, 0.5]))
    answers = [
        (r["label"], a) for r in done.results for a in r.get("draws", [r["adversarial_prediction"]])
    ]
    book = done.summary["recipes"][recipe]["by_label"]["book"]
    assert book["lost"]["value"] == pytest.approx(
        np.mean([1 not in a for was, a in answers if 1 in was])
    )
    assert book["gained"]["count"] == 0
    assert audit(**run, out=tmp_path).results == done.results


def test_a_label_that_no_edit_moves_does_not_hide_the_others():
    def with_a_stuck_label(texts):
        return np.column_stack([positive(texts), np.full(len(texts), 0.35)])

    both, alone = (
        audit(model, TEXTS, recipes="ar-max", max_edits=2, multi_label=model is not positive)
        for model in (with_a_stuck_label, positive)
    )
    flips = [done.summary["recipes"]["ar-max"]["flipped"] for done in (both, alone)]
    assert flips[0] >= 0.8 * flips[1] > 0


@pytest.mark.usefixtures("nltk_stopwords")
def test_textattacks_own_recipes_serve_sets_and_pairs():
    done = audit(topics, TEXTS[:4], recipes="deepwordbug", multi_label=True)
    assert_answers(done, lambda texts: sets_of(topics(texts) >= 0.5))
    done = audit(agreement, PAIRS[:4], recipes="deepwordbug")
    assert_answers(done, lambda pairs: agreement(pairs) > 0.5, "pair", "adversarial_pair")


MARKS = topics(TEXTS) >= 0.5
NAMED = [[NAMES[n] for n in each] for each in sets_of(MARKS)]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("a.jsonl", {"labels": NAMED}),
        ("a.parquet", {"labels": sets_of(MARKS)}),
        ("a.jsonl", {"labels": MARKS.astype(float).tolist()}),
        ("a.csv", {"labels": NAMED}),
        ("a.csv", {"labels": [str(np.array(row, int)) for row in MARKS]}),
        ("a.csv", {"labels": ["; ".join(each).upper() for each in NAMED]}),
        ("a.csv", {"Book": MARKS[:, 1], "praise": MARKS[:, 0].astype(int)}),
        ("a.xlsx", {"id": range(12), "book": MARKS[:, 1] * 1.0, "praise": MARKS[:, 0] * 1.0}),
    ],
)
def test_sets_of_labels_read_the_same_however_they_are_saved(
    name, columns, mihakk_command, tmp_path
):
    table, kind = pd.DataFrame({"text": TEXTS, **columns}), name.split(".")[1]
    if kind == "jsonl":
        table.to_json(name, orient="records", lines=True)
    else:
        getattr(table, f"to_{kind.replace('xlsx', 'excel')}")(name, index=False)
    options = "--multi-label", "--recipe", "ar-natural", "--data", name, "--out", "out"
    status, printed = mihakk_command("attack", "--model", f"{__file__}:topics", *options)
    lines = map(json.loads, (tmp_path / "out/results.jsonl").read_text("utf-8").splitlines())
    assert status == 0 and "Lost under ar-natural" in printed
    assert [line["label"] for line in sorted(lines, key=lambda r: r["row"])] == sets_of(MARKS)


def test_a_column_a_label_must_cover_the_models_labels_and_fit_them():
    with pytest.raises(InputError, match="no column for book"):
        audit(topics, TEXTS, pd.DataFrame({"praise": MARKS[:, 0]}), multi_label=True)
    swapped = (topics(TRAIN) >= 0.5)[:, ::-1]
    assert audit(topics, TRAIN, swapped, "ar-natural", multi_label=True).outcome == "inconclusive"


def test_a_cell_that_is_no_mark_costs_its_row_and_bars_a_pass(mihakk_command):
    marks = {"praise": ["#N/A", *MARKS[1:, 0]], "book": MARKS[:, 1]}
    pd.DataFrame({"text": TEXTS, **marks}).to_csv("a.csv", index=False)
    options = "--multi-label", "--recipe", "ar-natural", "--data", "a.csv", "--out", "out"
    status, printed = mihakk_command("attack", "--model", f"{__file__}:topics", *options)
    assert status == 3 and "1 of 12 rows: the row has no label" in printed


def agreement(pairs):
    first, second = (positive(list(half)) for half in zip(*pairs, strict=True))
    return first * second + (1 - first) * (1 - second)


PAIRS = list(zip(TEXTS[:6], TRAIN, strict=False))


def test_both_halves_of_a_pair_are_edited_and_each_stays_in_its_place():
    done = audit(model := Recording(agreement), PAIRS, recipes=["ar-attack5", "ar-max"])
    assert_answers(done, lambda pairs: agreement(pairs) > 0.5, "pair", "adversarial_pair")
    changed = [np.not_equal(r["pair"], r["adversarial_pair"]) for r in done.results]
    assert np.any(changed, 0).all()
    ending = PAIRS[0][1].split()[-1]
    assert ("", ending) in model.seen and (ending, "") not in model.seen


def test_pairs_are_found_by_their_usual_names(mihakk_command, tiny_bert, tmp_path):
    pd.DataFrame(PAIRS, columns=["Premise", "Hypothesis"]).to_csv("a.csv", index=False)
    options = "--data", "a.csv", "--recipe", "ar-max", "--truncate-words", 3, "--out", "out"
    assert mihakk_command("attack", "--model", tiny_bert, *options)[0] == 0
    lines = pd.read_json(tmp_path / "out/results.jsonl", lines=True)
    logits = logits_of(*load_classifier(str(tiny_bert)))
    assert all(len(half.split()) <= 3 and half for pair in lines.pair for half in pair)
    answers = logits(map(tuple, lines.adversarial_pair)).argmax(1)
    assert answers.tolist() == lines.adversarial_prediction.tolist()


@pytest.mark.parametrize(
    "form",
    [
        lambda answers: answers,
        lambda answers: answers == 1,
        lambda answers: np.eye(2)[answers],
        lambda answers: [["bad", "good"][answer] for answer in answers],
    ],
)
def test_labels_alone_get_a_search_of_their_own_and_a_verdict_that_says_so(form):
    done = audit(lambda texts: form(sample_model().predict(texts)), TEXTS[:8], LABELS[:8])
    assert_answers(done, sample_model().predict)
    assert "weaker test" in done.verdict.sentence and "ar-attack5 needs" in done.verdict.sentence
    assert all(r["queries"] <= 300 for r in done.results)


@pytest.mark.parametrize("edits", [2, 5])
def test_labels_alone_find_most_of_the_flips_that_scores_do(edits):
    blind, seeing = (
        audit(model, TEXTS, recipes="ar-max", max_edits=edits)
        for model in (lambda texts: sample_model().predict(texts), sample_model())
    )
    flips = [done.summary["recipes"]["ar-max"]["flipped"] for done in (blind, seeing)]
    assert flips[0] >= 0.8 * flips[1] > 0 and max(len(r["edits"]) for r in blind.results) <= edits


def test_an_answer_outside_the_classes_is_neither_a_flip_nor_a_text_that_held():
    def model(texts):
        return [
            ["bad", "good"][y] if t in TEXTS[1:] else "?"
            for t, y in zip(texts, sample_model().predict(texts), strict=True)
        ]

    done = audit(model, TEXTS, recipes="ar-spelling", classes=["bad", "good"], fail_under=0.1)
    counts = done.summary["recipes"]["ar-spelling"]
    assert (counts["no_class"], counts["no_class_after_edits"], counts["flipped"]) == (12, 11, 0)
    assert done.outcome == "failed" and "no class for 1 texts" in done.verdict.sentence


def test_whole_ratings_are_not_taken_for_a_hundred_classes():
    with pytest.raises(InputError, match="--threshold"):
        audit(lambda texts: (100 * positive(texts)).astype(int), TEXTS)


def test_a_function_that_fails_now_and_then_loses_no_row():
    chance = np.random.default_rng(0)

    def flaky(texts):
        if chance.random() < 0.4:
            raise ConnectionError
        return positive(texts)

    assert audit(flaky, TEXTS).results == audit(positive, TEXTS).results


@pytest.mark.parametrize("several", [False, True])
def test_a_zero_shot_pipeline_gives_its_own_scores(several, tiny_bert):
    names = dict(enumerate(["contradiction", "neutral", "entailment"]))
    model = small_classifier("bert", id2label=names, label2id={v: k for k, v in names.items()})
    settings = {"candidate_labels": ["كتاب", "رواية", "درس"], "hypothesis_template": "عن {}"}
    classify = pipeline(
        "zero-shot-classification", model, tokenizer=str(tiny_bert), multi_label=several, **settings
    )
    victim = load_victim(classify)
    named = [dict(zip(row["labels"], row["scores"], strict=True)) for row in classify(TEXTS)]
    expected = [[row[name] for name in victim.class_names] for row in named]
    np.testing.assert_allclose(victim.probabilities(TEXTS, True), expected, atol=1e-4)
    assert victim.own_answers(TEXTS) == victim.answers(np.array(expected))


def test_an_onnx_export_gives_the_results_of_its_source(tiny_bert, tmp_path):
    model, tokenizer = load_classifier(str(tiny_bert))
    encoded = dict(tokenizer(TEXTS[:3], padding=True, return_tensors="pt"))
    free = {name: {0: "rows", 1: "tokens"} for name in encoded}
    (tmp_path / "onnx").mkdir()
    torch.onnx.export(model, (), tmp_path / "onnx/model.onnx", kwargs=encoded, dynamic_shapes=free)
    model.config.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    exported, source = (
        audit(each, TEXTS[:4], recipes="ar-attack5") for each in (tmp_path, tiny_bert)
    )
    assert exported.outcome == "passed" and exported.results == source.results
