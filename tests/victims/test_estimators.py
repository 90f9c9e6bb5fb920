import asyncio
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from mihakk import audit
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.errors import InputError
from mihakk.textattack import ArSpelling
from mihakk.victims.loading import load_victim
from tests.textattack.wrappers import FunctionWrapper

TRAIN, LABELS = sample_reviews("train")
TEXTS = sample_reviews("test")[0]


def fitted(head, labels=LABELS):
    return make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)), head).fit(
        TRAIN, labels
    )


def positive(texts):
    return sample_model().predict_proba(texts)[:, 1]


def assert_answers_are_predicts(given, model, texts=TEXTS):
    lines = audit(given, texts, recipes="ar-spelling").results
    assert [line["prediction"] for line in lines] == list(model.predict(texts))
    flips = [line for line in lines if line["status"] == "flipped"]
    after = model.predict([line["adversarial"] for line in flips])
    assert [line["adversarial_prediction"] for line in flips] == list(after)
    return len(flips)


@pytest.mark.parametrize("head", [LinearSVC(C=0.1), RidgeClassifier()])
@pytest.mark.parametrize("form", ["estimator", "method", "function"])
def test_margins_between_0_and_1_are_no_probabilities(head, form):
    model = fitted(head)
    first = [text for text in TRAIN + TEXTS if 0 < model.decision_function([text])[0] < 1][:16]
    assert len(first) == 16
    forms = {"method": model.decision_function, "function": lambda t: model.decision_function(t)}
    assert_answers_are_predicts(forms.get(form, model), model, [*first, *TEXTS])


@pytest.mark.parametrize("is_method", [False, True])
def test_a_decision_threshold_is_attacked_where_it_is(is_method):
    model = FixedThresholdClassifier(sample_model(), threshold=0.2).fit(TRAIN, LABELS)
    flips = assert_answers_are_predicts(model.predict_proba if is_method else model, model)
    shifted = audit(lambda t: logit(positive(t)) - logit(0.2), TEXTS, recipes="ar-spelling")
    assert flips >= shifted.summary["recipes"]["ar-spelling"]["flipped"] > 0


def test_one_vs_rest_with_one_answer_is_read():
    labels = [
        2 if "لكن" in text or "لا" in text else y for text, y in zip(TRAIN, LABELS, strict=True)
    ]
    model = fitted(OneVsRestClassifier(LogisticRegression(alpha=1 / 30)), labels)
    assert len(model.classes_) == 3 and assert_answers_are_predicts(model, model)


REFUSED = {
    "floats": (lambda p: p.round(), "labels"),
    "signs": (lambda p: np.sign(p - 0.5), "labels"),
    "a column of integers": (lambda p: p.round().astype(int)[:, None], "labels"),
    "one-hot rows": (lambda p: np.eye(2)[p.round().astype(int)], "labels"),
    "digits": (lambda p: [str(round(value)) for value in p], "labels"),
    "sigmoids": (lambda p: np.column_stack([p, p**2, expit(3 * p - 1)]), "multi-label"),
    "stars": (lambda p: 1 + 4 * p, "threshold"),
}


@pytest.mark.parametrize("form", REFUSED)
@pytest.mark.parametrize("rows", [1, 20])
def test_outputs_that_are_no_scores_of_classes_are_refused(form, rows):
    output, cause = REFUSED[form]
    with pytest.raises(InputError, match=cause):
        audit(lambda texts: output(positive(texts)), TEXTS[:rows], recipes="ar-attack5")
    with pytest.raises((InputError, TypeError), match=f"{cause}|numpy.str_"):  # TextAttack's own
        ArSpelling.build(FunctionWrapper(lambda t: output(positive(t)))).attack(TEXTS[0], 1)


def test_rounded_scores_that_are_sure_of_whole_texts_are_no_labels():
    def service(texts):
        sure = expit(logit(positive(texts)) * [len(text.split()) ** 2 for text in texts])
        return np.column_stack([1 - sure, sure]).round(2)

    texts = [text for text in TEXTS if service([text]).max() == 1]
    assert len(set(service(texts).argmax(1))) == 2
    assert audit(service, texts, recipes="ar-max").summary["recipes"]["ar-max"]["flipped"]


def test_a_number_that_turns_out_to_be_no_probability_stops_the_reading():
    victim = load_victim(lambda texts: [-0.3 if text == "رديء" else 0.3 for text in texts])
    victim.probabilities(["جيد"], True)
    for text in ("رديء", "جيد"):
        with pytest.raises(InputError, match="looked like a probability"):
            victim.probabilities([text], True)


def test_a_digest_is_the_same_in_every_process_and_tells_models_apart():
    program = (
        "from mihakk.attack.sample import sample_reviews\n"
        "from mihakk.victims.loading import load_victim\n"
        "from mihakk.victims.ngram import *\n"
        "words = TfidfVectorizer(stop_words=['في', 'من'])\n"
        "model = make_pipeline(words, LogisticRegression()).fit(*sample_reviews('train'))\n"
        "print(load_victim(model).digest())"
    )
    other = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    words = TfidfVectorizer(stop_words=["في", "من"])
    model = make_pipeline(words, LogisticRegression()).fit(TRAIN, LABELS)
    model.predict(TEXTS)
    assert load_victim(model).digest() == other.strip()
    model[-1].coef_[0, 0] += 1e-9
    assert load_victim(model).digest() != other.strip()


def test_a_searchs_timings_are_no_part_of_its_digest():
    search = GridSearchCV(fitted(LogisticRegression()), {"logisticregression__C": [1]}, cv=2)
    first, second = (load_victim(search.fit(TRAIN, LABELS)).digest() for _ in range(2))
    assert first == second is not None


def test_the_users_own_code_has_no_digest():
    assert load_victim(positive).digest() is None
    tidy = FunctionTransformer(assert_answers_are_predicts)
    assert load_victim(make_pipeline(tidy, sample_model())).digest() is None


@pytest.mark.parametrize("stop", [SystemExit(0), asyncio.CancelledError(), GeneratorExit()])
def test_whatever_a_model_raises_is_an_error(stop, tmp_path):
    def model(texts):
        raise stop

    estimator = make_pipeline(FunctionTransformer(model), sample_model())
    (tmp_path / "model.py").write_text(f"from asyncio import *\nraise {stop!r}")
    for given in (model, estimator, f"{tmp_path}/model.py:model"):
        with pytest.raises(InputError, match=f"raised {type(stop).__name__}"):
            audit(given, TEXTS)
