"""Each patch is checked through the stock command, and against the upstream code it rests on."""

import inspect
import json
import sys
from types import ModuleType

import pandas as pd
import pytest
import textattack
from langdetect import LangDetectException
from textattack.commands.textattack_cli import main
from textattack.constraints.pre_transformation import StopwordModification

import mihakk.textattack
from mihakk import audit
from mihakk.attack.sample import sample_model, sample_reviews
from mihakk.errors import InputError
from mihakk.textattack.built_in import word_edits
from mihakk.textattack.patches import RECIPE_CLASSES, patch
from mihakk.victims.pretrained import IS_BEFORE_5

pytestmark = pytest.mark.transformers

SAMPLE = mihakk.textattack.__path__[0] + "/sample.py"
ON_SAMPLE = ["--model-from-file", SAMPLE, "--dataset-from-file", SAMPLE]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["textattack", *map(str, arguments)])
        main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("feature", "names"),
    [
        ("attack-recipes", RECIPE_CLASSES),
        ("transformations", ["word-swap-arabic-auditory", "word-swap-arabic-max"]),
        ("search-methods", ["csf", "adaptive-greedy"]),
        ("augmentation-recipes", ["ar-auditory", "ar-spelling", "ar-visual", "ar-max"]),
    ],
)
def test_our_names_are_listed(command, feature, names):
    assert set(names) <= {
        line.split()[0] for line in command("list", feature, "--plain").splitlines()
    }


@pytest.mark.parametrize("recipe", RECIPE_CLASSES)
def test_a_bare_recipe_runs_on_the_sample_and_logs(command, recipe, tmp_path):
    logs = ["--log-to-csv", tmp_path / "a.csv", "--log-summary-to-json", tmp_path / "a.json"]
    command("attack", "--recipe", recipe, "--csv-coloring-style", "plain", *logs)
    texts, labels = sample_reviews("test")
    lines = audit(sample_model(), texts[:10], labels[:10], recipe).results
    logged = pd.read_csv(tmp_path / "a.csv").perturbed_text
    assert list(logged) == [line["adversarial"] or line["text"] for line in lines]
    summary = json.loads((tmp_path / "a.json").read_text())["Attack Results"]
    flips = sum(line["status"] == "flipped" for line in lines)
    assert summary["Number of successful attacks:"] == flips


def test_a_built_in_gets_no_sample(command):
    with pytest.raises(ValueError, match="Must supply"):
        command("attack", "--recipe", "deepwordbug")


def test_components_by_name_need_no_nltk_data(command, no_nltk_data):
    parts = ["--transformation", "word-swap-arabic-auditory^mode='add'"]
    printed = command("attack", *parts, "--search-method", "csf^max_edits=2", *ON_SAMPLE)
    assert "(mode):  add" in printed and "(max_edits):  2" in printed


def test_a_built_in_fails_clearly_without_nltk_data(command, no_nltk_data):
    with pytest.raises(LookupError, match=r"nltk\.downloader stopwords"):
        command("attack", "--recipe", "deepwordbug", *ON_SAMPLE)
    with pytest.raises(InputError, match=r"nltk\.downloader stopwords"):
        audit(sample_model(), ["سهل"], recipes="deepwordbug")


def test_with_nltk_data_the_constraint_is_upstreams(nltk_stopwords):
    assert vars(StopwordModification()) == {"stopwords": {"the", "and"}}


@pytest.mark.skipif(IS_BEFORE_5, reason="flair imports under transformers 4")
def test_a_built_in_fails_clearly_without_flair(nltk_stopwords):
    with pytest.raises(ImportError, match="needs flair"):
        textattack.shared.AttackedText("a good book").pos_of_word_index(1)
    with pytest.raises(ImportError, match="needs flair"):
        textattack.constraints.grammaticality.PartOfSpeech("flair")
    with pytest.raises(InputError, match="needs flair"):
        audit(sample_model(), ["a good book"], recipes="checklist")
    # Others meet the real flair, whose failure is also the reason for the patch.
    with pytest.raises(ImportError, match="from 'transformers'"):
        import flair  # noqa: F401


@pytest.mark.skipif(not IS_BEFORE_5, reason="flair does not import under transformers 5")
def test_with_flair_textattack_has_the_real_one():
    import flair

    assert textattack.shared.attacked_text.Sentence is flair.data.Sentence


def test_upstream_still_needs_the_patches():
    assert "StopwordModification()]" in inspect.getsource(textattack.augmentation.recipes)
    detect = textattack.attack_results.attack_result.detect
    assert detect("😍") == "unknown"
    with pytest.raises(LangDetectException):
        detect.__wrapped__("😍")


def test_a_patch_that_does_not_fit_steps_aside(capsys):
    patch(ModuleType("textattack.constraints.pre_transformation.stopword_modification"))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("mihakk: cannot import without nltk data")


def test_augment(command, tmp_path):
    source, copies = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("text,label\nدرس,1\n", encoding="utf-8")
    files = ["--input-csv", source, "--output-csv", copies, "--input-column", "text"]
    command("augment", "--recipe", "ar-auditory", *files, "--transformations-per-example", 9)
    assert set(pd.read_csv(copies).text) == {"درس", "ضرس", "درص"}


@pytest.mark.parametrize("recipe", ["deepwordbug", "pruthi"])
def test_an_audit_runs_built_ins_within_the_edit_limit(recipe, nltk_stopwords):
    texts, labels = (column[:8] for column in sample_reviews("test"))
    lines = audit(sample_model(), texts, labels, recipe, max_edits=2).results
    backwards = audit(sample_model(), texts[::-1], labels[::-1], recipe, max_edits=2).results
    assert [line["adversarial"] for line in lines] == [b["adversarial"] for b in backwards[::-1]]
    assert max(len(line["edits"]) for line in lines) == 2
    for line in lines:
        if line["status"] == "flipped":
            assert sample_model().predict([line["adversarial"]])[0] != line["label"]


def test_a_built_ins_changes_count_one_a_word():
    assert [edit[:3] for edit in word_edits("ab ab cd", "ab ba cxd")] == [
        (3, "ab", "ba"),
        (7, "", "x"),
    ]


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(InputError, match=r"ar-max.*deepwordbug"):
        audit(sample_model(), ["سهل"], recipes="ar-attack9")
