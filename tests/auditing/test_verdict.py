"""An audit passes only when it has looked, and fails only on a real finding."""

import json
import re
from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mihakk import audit
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.auditing.api import audit_examples
from mihakk.auditing.run import Settings
from mihakk.cli.text_options import open_examples
from mihakk.errors import InputError
from mihakk.victims.function import FunctionVictim
from mihakk.victims.ngram import train_ngram_model
from tests.text_models import hashed_words, messy_texts

TEXTS, LABELS = sample_reviews("train")


def scores(texts):
    return sample_model().predict_proba(texts)


def broken(done):
    return [check.name for check in done.verdict.checks if check.holds is False]


def quick(model, texts=TEXTS, labels=LABELS, **options):
    return audit(model, texts, labels, "ar-attack5", **options)


def test_the_bar_decides_a_sound_audit():
    outcomes = [quick(scores, *sample_reviews("test"), fail_under=bar).outcome for bar in (0.3, 1)]
    assert outcomes == ["passed", "failed"]
    assert "No bar" in quick(scores).verdict.sentence


@pytest.mark.parametrize("bar", [float("nan"), -0.1, 80, "0.5"])
def test_a_bar_that_is_no_share_is_refused(bar):
    with pytest.raises(InputError, match="from 0 to 1"):
        quick(scores, fail_under=bar)


@pytest.mark.parametrize("labels", [[1] * 61 + [0] * 11, [1] * 72, [1] * 5, None])
def test_a_model_that_gives_one_answer_does_not_pass(labels):
    def constant(texts):
        return [[-1.0, 2 + len(text) / 100] for text in texts]

    done = quick(constant, TEXTS[: len(labels or TEXTS)], labels, fail_under=0.7)
    assert (done.outcome, broken(done)) == ("inconclusive", ["beats_a_constant"])


def test_texts_of_one_class_can_pass_if_the_model_knows_another():
    texts = [text for text, label in zip(TEXTS, LABELS, strict=True) if label]
    assert quick(scores, texts, [1] * len(texts), fail_under=0.5).outcome == "passed"


def test_settings_may_be_numpy_numbers(tmp_path):
    options = {"max_edits": np.int64(1), "seed": np.int64(3), "fail_under": np.float32(0.5)}
    assert quick(scores, out=tmp_path, **options) == quick(scores, out=tmp_path, **options)


def test_swapped_labels_are_no_finding():
    done = quick(scores, labels=[1 - label for label in LABELS], fail_under=0.5)
    assert done.outcome == "inconclusive" and "another order" in done.verdict.sentence


def test_scores_that_are_not_the_models_own_stop_the_audit():
    class Thresholded(FunctionVictim):
        def own_answers(self, texts):
            return [int(row[1] > 0.05) for row in scores(texts)]

    done = quick(Thresholded(scores))
    assert (done.outcome, broken(done), done.results) == ("inconclusive", ["own_answers"], [])
    assert done.verdict.coverage["rows"].judged == 0


def shaken(spread, share=1.0):
    rng = np.random.default_rng(0)

    def model(texts):
        noise = spread * rng.normal(size=(len(texts), 2)) * (rng.random((len(texts), 1)) < share)
        return np.log(scores(texts)) + noise

    return model


def changing_after(calls):
    made = count()
    return lambda texts: scores(texts)[:, :: 1 if next(made) < calls else -1]


@pytest.mark.parametrize(
    "model",
    [
        lambda: shaken(100),
        lambda: shaken(100, share=0.02),
        lambda: changing_after(6),
        lambda: lambda texts: np.random.default_rng().normal(size=(len(texts), 2)) / 100,
    ],
    ids=["at random", "now and then at random", "changes midway", "a coin that is never sure"],
)
def test_flips_that_do_not_come_again_are_no_finding(model, tmp_path):
    done = audit(model(), TEXTS, None, "ar-spelling", fail_under=0.99, out=tmp_path)
    assert done.outcome == "inconclusive" and "same_twice" in broken(done)
    assert "changed" not in done.verdict.sentence.replace("answers changed when", "")


def test_slight_jitter_works_and_resumes(tmp_path):
    model = shaken(0.01)
    assert audit(model, TEXTS, LABELS, out=tmp_path).outcome == "passed"
    lines = (tmp_path / "results.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "results.jsonl").write_bytes(b"".join(lines[:50]))
    again = audit(model, TEXTS, LABELS, out=tmp_path)
    assert again.outcome == "passed" and len(again.results) == len(lines)


def sure_of_the_first_rows(weight):
    def model(texts):
        known = dict(zip(TEXTS[:16], LABELS, strict=False))
        sure = np.array([[0, 40 * (2 * known[t] - 1) if t in known else 0] for t in texts])
        return weight * np.log(scores(texts)) + sure

    return model


def test_another_model_is_refused_though_both_are_sure_of_the_first_rows(tmp_path):
    quick(sure_of_the_first_rows(1), out=tmp_path)
    with pytest.raises(InputError, match="another run"):
        quick(sure_of_the_first_rows(2), out=tmp_path)


def test_a_record_with_only_first_answers_is_not_taken_for_another_models(tmp_path):
    quick(sure_of_the_first_rows(1), out=tmp_path)
    record = json.loads((tmp_path / "run.json").read_bytes())
    del record["job"], record["model_digest"], record["model_answers_to_other_texts"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    before = (tmp_path / "summary.json").read_bytes()
    with pytest.raises(InputError, match="another model"):
        quick(sure_of_the_first_rows(-1), out=tmp_path)
    assert (tmp_path / "summary.json").read_bytes() == before
    assert quick(sure_of_the_first_rows(1), out=tmp_path).outcome == "passed"


def test_weights_that_can_be_read_are_the_identity(tmp_path):
    first = quick(train_ngram_model(TEXTS, LABELS), out=tmp_path)
    model = train_ngram_model(TEXTS, LABELS)
    assert quick(model, out=tmp_path) == first and first.verdict.provenance["model"]["digest"]
    model[-1].coef_[0, 0] += 1e-6
    with pytest.raises(InputError, match="model digest"):
        quick(model, out=tmp_path)


def test_errors_are_kept_apart_and_are_no_help_to_a_gate():
    sound = sample_reviews("test")
    texts, labels = sound[0] + [f"خربان {n}" for n in range(5)], sound[1] + [0] * 5

    def model(asked):
        return 1 / 0 if any("خربان" in text for text in asked) else scores(asked)

    whole, done = quick(scores, *sound), quick(model, texts, labels, fail_under=0.1)
    assert done.outcome == "inconclusive" and "5 of 25 rows" in done.verdict.sentence
    assert re.search(r"Accuracy.*%.*%", whole.verdict.sentence)[0] in done.verdict.sentence
    assert quick(model, texts, labels, fail_under=1).outcome == "failed"


def test_an_audit_that_attacked_nothing_does_not_pass():
    assert quick(hashed_words, ["easy", "hard"], None).outcome == "inconclusive"
    assert quick(scores, query_budget=1).outcome == "inconclusive"


cells = st.tuples(messy_texts | st.just("عطل"), st.sampled_from(["0", "1", "", "other"]))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(cells, max_size=12),
    suffix=st.sampled_from(["csv", "jsonl", "parquet"]),
    limit=st.none() | st.integers(2, 12),
    budget=st.none() | st.integers(1, 9),
)
def test_the_coverage_adds_up_to_the_file(tmp_path, rows, suffix, limit, budget):
    rows = [("درس سهل", "0"), ("درس سهل", "1"), *rows]
    table, path = pd.DataFrame(rows, columns=["text", "label"]), tmp_path / f"rows.{suffix}"
    options = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
    getattr(table, f"to_{suffix.replace('jsonl', 'json')}")(path, **options)

    def model(texts):
        return 1 / 0 if "عطل" in texts else hashed_words(texts)

    examples = open_examples(str(path), None, None, "other=skip", None, None, limit)
    done = audit_examples(model, examples, Settings(query_budget=budget))
    coverage = done.summary["coverage"]["rows"]
    assert coverage["total"] == len(rows)
    assert coverage["judged"] + sum(gap["count"] for gap in coverage["not_judged"]) == len(rows)
    unjudged = {r.row for r in done.results() if r.status in ("untested", "error")}
    assert coverage["judged"] == len({r.row for r in done.results()} - unjudged)
    if any(result.status == "error" for result in done.results()):
        assert done.verdict.outcome != "passed"
