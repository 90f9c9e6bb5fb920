import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mihakk.runs.checks import beats_a_constant, labels_fit
from mihakk.runs.provenance import digest_of, provenance
from mihakk.runs.verdict import Check, Coverage, Gap, Verdict, decide

ABOUT = provenance({"name": "model", "digest": None}, {}, {})
kinds = st.sampled_from(["missed", "chosen", "out of scope"])
gaps = st.lists(st.builds(Gap, st.integers(0, 3), st.text(), kinds, st.text()), max_size=3)
checks = st.lists(st.builds(Check, st.text(), st.none() | st.booleans(), st.text()), max_size=3)
outcomes = st.sampled_from(["passed", "failed", "inconclusive"])


@given(outcomes, st.text(), st.integers(0, 2), gaps, checks)
def test_a_pass_must_be_earned(evidence, statement, judged, gaps, checks):
    coverage = Coverage(judged + sum(gap.count for gap in gaps), judged, gaps)
    verdict = decide(evidence, statement, [], {"rows": coverage}, checks, ABOUT)
    present = {gap.kind for gap in gaps if gap.count}
    is_sound = all(check.holds is not False for check in checks)
    is_whole = judged > 0 and "missed" not in present
    assert (verdict.outcome == "passed") == (evidence == "passed" and is_sound and is_whole)
    assert (verdict.outcome == "failed") == (evidence == "failed" and is_sound)
    assert ("Left out by your options" in verdict.sentence) == ("chosen" in present)
    for line in (verdict.sentence, *verdict.not_covered, *verdict.next_steps):
        assert len(line.splitlines()) == 1 and not {"\u202e", "\x1b"} & set(line)
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json()))) == verdict


def test_counts_that_do_not_add_up_make_no_verdict():
    with pytest.raises(RuntimeError, match="unaccounted"):
        Coverage(10, 8, [Gap(1, "empty", "out of scope")])


def test_a_digest_knows_where_its_parts_end():
    assert digest_of(["ab", "c"]) != digest_of(["a", "bc"]) == digest_of([b"a", b"bc"])


def answers(labels, classes, accuracy, rng):
    """Mistakes go to the next class, as a model's mistakes have a pattern."""
    return np.where(rng.random(len(labels)) < accuracy, labels, (labels + 1) % classes)


@given(st.sampled_from([2, 3, 43, 1000]), st.sampled_from([100, 1000]), st.integers(0, 99))
def test_a_fair_model_holds_both_checks(classes, rows, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    given_answers = answers(labels, classes, 0.75, rng)
    assert beats_a_constant(labels, given_answers).holds and labels_fit(labels, given_answers).holds


@given(st.integers(2, 10), st.integers(0, 99))
def test_labels_in_another_order_are_noticed_though_most_may_fit(classes, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=60 * classes)
    swapped = np.where(labels < 2, 1 - labels, labels)
    assert labels_fit(swapped, answers(labels, classes, 0.9, rng)).holds is False


@pytest.mark.parametrize(
    ("rare_found", "common_lost", "holds"), [(0, 0, False), (1, 0, False), (13, 17, True)]
)
def test_on_skewed_labels_skill_counts_and_not_accuracy(rare_found, common_lost, holds):
    labels = [1] * 15 + [0] * 85
    given_answers = np.zeros(100, int)
    given_answers[:rare_found] = given_answers[15 : 15 + common_lost] = 1
    assert beats_a_constant(labels, given_answers).holds is holds
    assert labels_fit(labels, given_answers).holds


def test_a_constant_model_is_not_blamed_on_the_labels():
    assert labels_fit([1] * 90 + [0] * 10, [0] * 100).holds
