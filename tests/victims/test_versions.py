"""What the other major version of transformers saved is read rightly, or not at all."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from textattack.commands.textattack_cli import main
from textattack.models.wrappers import HuggingFaceModelWrapper
from transformers import AutoConfig, AutoModelForSequenceClassification, pipeline
from transformers.models.auto import tokenization_auto

from mihakk.errors import InputError
from mihakk.hardening.cure import apply_fold
from mihakk.hardening.vocabulary import keeps_a_fold
from mihakk.textattack import ArSpelling
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import IS_BEFORE_5, MOVE_TO_5, READ_ALIKE
from tests.text_models import small_classifier
from tests.victims.saved_models import LABELS, ROTARY, TEXTS, TRAIN, tokenizer_for

pytestmark = pytest.mark.transformers


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, five = tmp_path_factory.mktemp("saved"), Path(sys.prefix, "transformers-5")
    if not five.is_dir():
        pytest.skip("`make test` installs the second version of transformers")
    subprocess.run(
        [sys.executable, "-m", "tests.victims.saved_models", folder],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": str(five) * IS_BEFORE_5},
        check=True,
    )
    version = json.loads((folder / "bert/config.json").read_text())["transformers_version"]
    assert version[0] == ("5" if IS_BEFORE_5 else "4")
    return folder


def scores_at_home(folder):
    return np.array(json.loads(folder.with_suffix(".json").read_text()))


@pytest.mark.parametrize("kind", [*READ_ALIKE, *ROTARY])
def test_the_answers_are_the_same_or_the_error_has_the_way_out(saved, kind):
    if IS_BEFORE_5 and kind in ROTARY:
        with pytest.raises(InputError, match=MOVE_TO_5):
            load_victim(saved / kind)
        return
    victim = load_victim(saved / kind)
    scores = victim.probabilities(TEXTS, True)
    assert victim.own_answers(TEXTS) == scores.argmax(1).tolist()
    np.testing.assert_allclose(scores, scores_at_home(saved / kind), atol=1e-4)


@pytest.mark.skipif(not IS_BEFORE_5, reason="5 misreads nothing")
def test_a_model_that_the_user_has_misread_is_refused(saved):
    misread = AutoModelForSequenceClassification.from_pretrained(saved / "llama")
    assert misread.config.rope_theta != 50
    with pytest.raises(InputError, match=MOVE_TO_5):
        load_victim((misread, tokenizer_for("llama")))
    with pytest.raises(InputError, match=MOVE_TO_5):
        ArSpelling.build(HuggingFaceModelWrapper(misread, tokenizer_for("llama")))


@pytest.mark.parametrize("kind", ["distilbert", "xlm-roberta"])
def test_the_stock_command_opens_it(saved, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("reviews").mkdir()
    answers = scores_at_home(saved / kind).argmax(1)
    pd.DataFrame({"text": TEXTS, "label": answers}).to_csv("reviews/test.csv", index=False)
    command = (
        f"textattack attack --recipe ar-attack1 --model-from-huggingface {saved / kind} "
        "--dataset-from-huggingface reviews --dataset-split test -n 8 --log-to-csv log.csv"
    )
    monkeypatch.setattr(sys, "argv", command.split())
    main()
    assert pd.read_csv("log.csv").original_output.tolist() == answers.tolist()


@pytest.mark.parametrize("kind", ["bert", "gpt2", "xlm-roberta"])
def test_a_fold_survives_in_a_plain_pipeline(saved, kind):
    folder = saved / f"hardened-{kind}"
    rows = pipeline("text-classification", str(folder))(TEXTS)
    assert rows[-1] == rows[-2]
    np.testing.assert_allclose([r["score"] for r in rows], scores_at_home(folder).max(1), atol=1e-4)
    ours = load_victim(folder).probabilities(TEXTS, True)
    np.testing.assert_allclose(ours, scores_at_home(folder), atol=1e-4)


def test_qwen2_is_given_no_fold_to_lose(saved):
    assert (saved / "qwen2.fold").read_text() == "none"
    with pytest.raises(InputError, match="cannot keep a fold"):
        apply_fold(small_classifier("qwen2"), tokenizer_for("qwen2"), TRAIN, LABELS, "sound")


@pytest.mark.skipif(IS_BEFORE_5, reason="only 5 rebuilds tokenizers")
def test_no_other_classifier_of_4_loses_its_fold():
    classifiers = {
        config.model_type for config in AutoModelForSequenceClassification._model_mapping
    }
    suspects = tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS & classifiers
    losing = {kind for kind in suspects if not keeps_a_fold(AutoConfig.for_model(kind))}
    assert losing == {"qwen2", "qwen3_5"}  # the second came with 5
