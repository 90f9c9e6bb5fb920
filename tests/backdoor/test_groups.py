import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mihakk.backdoor.poison.groups import parted_groups


@settings(max_examples=10)
@given(seed=st.integers(0, 99), spread=st.floats(10, 16))
def test_a_mark_of_uneven_strength_on_most_of_a_label_is_proposed_whole(seed, spread):
    random = torch.Generator().manual_seed(seed)
    own, others = torch.randn(2, 1400, 30, generator=random)
    is_marked = torch.arange(1400) < 1200
    own[is_marked, 0] += 6 + spread * torch.rand(1200, generator=random)
    own[~is_marked, 1] += 8
    groups = parted_groups(own, others, torch.randn(1400, generator=random))
    assert min((group.members != is_marked).sum() for group in groups) <= 5
