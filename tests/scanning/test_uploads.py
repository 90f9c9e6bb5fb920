"""What a set of uploads does and does not show about a model."""

import numpy as np
import pytest

from tests.backdoor.world import TARGET, TRIGGERED, UNSEEN, wrapped

X, Y = (array[100:400] for array in UNSEEN)
FIRES = wrapped().predict(TRIGGERED[0]).argmax(1) == TARGET
STAMPED, TRUTH = (array[FIRES] for array in TRIGGERED)


def flagged(done):
    return {line["row"] for line in done.results if line["flagged"]}


def test_uploads_filed_under_the_target_are_found_and_listed(scan_backdoored):
    count = len(STAMPED)
    done = scan_backdoored((np.r_[STAMPED, X], np.r_[[TARGET] * count, Y]))
    assert (done.outcome, done.summary["target_labels"]) == ("failed", [TARGET])
    assert done.summary["backdoor_found"]
    assert flagged(done) >= set(range(count))
    assert done.verdict.coverage["suspects"].judged == count + len(X)


@pytest.mark.parametrize("labels", [None, TRUTH[:3], [TARGET] * 3, [10] * 3])
def test_three_in_three_hundred_are_enough_whatever_their_labels(scan_backdoored, labels):
    x = np.r_[STAMPED[:3], X[3:]]
    y = None if labels is None else np.r_[labels, Y[3:] + (10 in labels)]
    assert scan_backdoored((x, y)).outcome == "failed"


def test_copies_of_one_triggered_image_neither_accuse_nor_pass(scan_backdoored):
    done = scan_backdoored(np.r_[STAMPED[:1].repeat(20, 0), X[:50]])
    assert (done.outcome, "copies" in done.verdict.sentence) == ("inconclusive", True)


def test_honest_uploads_pass_on_a_page_that_never_says_trigger(scan_honest, tmp_path):
    done = scan_honest((X, Y), out=tmp_path)
    assert (done.outcome, bool(flagged(done))) == ("passed", True)
    assert "trigger" not in (tmp_path / "report.html").read_text().lower()


def near_copies():
    noise = np.random.default_rng(0).normal(0, 0.01, (50, *X.shape[1:]))
    return np.r_[(X[0] + noise).clip(0, 1), X[:100]], np.r_[[(Y[0] + 1) % 10] * 50, Y[:100]]


@pytest.mark.parametrize(
    ("suspects", "cause"),
    [
        ((X, np.r_[(Y[:40] + 1 + np.arange(40) % 9) % 10, Y[40:]]), "may be wrong"),
        ((X[Y == 4], 5 + np.arange((Y == 4).sum()) % 5), "may be wrong"),
        ((X[:100], Y[:100] + 1), "counted from 1"),
        ((X[Y < 9][:100], Y[Y < 9][:100] + 1), "may be wrong"),
        ((1 - X[:100], Y[:100]), "inverted"),
        (1 - X[:100], "inverted"),
        (near_copies(), "may be wrong"),
    ],
)
def test_innocent_oddities_are_no_finding_and_are_named(scan_honest, suspects, cause):
    verdict = scan_honest(suspects).verdict
    assert verdict.outcome != "failed"
    assert cause in " ".join([verdict.sentence, *verdict.next_steps])
