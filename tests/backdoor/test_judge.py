import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mihakk.backdoor.scanning import BY_SOURCE, KINDS
from mihakk.backdoor.scanning.evidence import CLUES
from mihakk.backdoor.scanning.judge import Contest, Judge

JUDGE = Judge.shipped()
SEARCHES = st.sampled_from([*KINDS, BY_SOURCE])


def contest(search, clues, success=1.0):
    return Contest(search, list(range(len(clues))), np.c_[clues, np.full(len(clues), success)])


def one_apart(labels=10, **excess):
    clues = np.zeros((labels, len(CLUES)))
    clues[0] = [excess.get(name, 0) for name in CLUES]
    return clues


@given(SEARCHES, arrays(float, (6, len(CLUES)), elements=st.floats(-3, 3)), st.floats(-9, 9))
def test_only_differences_between_labels_count(search, clues, shift):
    before, after = (JUDGE.scores(contest(search, each)) for each in (clues, clues + shift))
    assert np.allclose(before, after)


@given(SEARCHES, st.integers(2, 60))
def test_labels_that_are_all_alike_are_not_named(search, labels):
    assert not JUDGE.verdicts([contest(search, one_apart(labels))])[0].any()


@given(SEARCHES, st.floats(5, 20))
def test_an_overwhelming_trigger_is_suspect_only_if_it_works(search, strength):
    clues = one_apart(thrift=strength, gain=strength)
    assert JUDGE.verdicts([contest(search, clues)])[0].tolist() == [2] + [0] * 9
    assert not JUDGE.verdicts([contest(search, clues, success=0.4)])[0].any()


def test_a_strong_backdoor_hides_a_label_that_it_cheapens_but_not_a_second_backdoor():
    clues = one_apart(thrift=5)
    clues[1:3, CLUES.index("thrift")] = 4, 2.2
    assert JUDGE.scores(contest("patch", clues))[2] > 0
    assert JUDGE.verdicts([contest("patch", clues)])[0][:3].tolist() == [2, 2, 0]
