import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mihakk.backdoor.poison.traces import _learned


@settings(max_examples=10)
@given(count=st.integers(20, 100), correlated=st.booleans(), seed=st.integers(0, 99))
@example(count=60, correlated=True, seed=0)
def test_many_weights_find_no_group_in_a_few_rows_of_noise(count, correlated, seed):
    noise = torch.randn(2, count, 400, generator=torch.Generator().manual_seed(seed))
    # A slight lean, as a label's rows have, lets a first guess hold on to itself.
    assert _learned(noise[0] + 0.15, noise[1], torch.arange(count) < count // 2, correlated) is None
