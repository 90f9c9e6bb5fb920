import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mihakk.backdoor.model import Model
from mihakk.backdoor.pixels import Pixels
from mihakk.backdoor.scanning import KINDS, _triggers, contests
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.judge import Judge
from mihakk.report.scan_wording import on_trigger


@settings(max_examples=6)
@given(
    shape=st.tuples(st.sampled_from([1, 2, 3, 4]), st.integers(5, 14), st.integers(5, 14)),
    classes=st.integers(2, 7),
    count=st.integers(12, 40),
)
def test_every_kind_gives_each_target_a_trigger_that_fits(shape, classes, count):
    random = torch.Generator().manual_seed(0)
    x = torch.rand(count, *shape, generator=random)
    weights = torch.randn(x[0].numel(), classes, generator=random)
    model = Model(lambda batch: (batch.flatten(1) - 0.5) @ weights, shape, classes)
    images = Pixels.describe(shape, True, (0, 1), None).checked(x.numpy())
    clean = Clean(model, images, torch.arange(count), model.predict(images))
    judge, found = Judge.shipped(), []
    for contest, solutions in contests(clean, list(range(classes)), torch.empty(0)):
        scores, (grades,) = judge.scores(contest), judge.verdicts([contest])
        found += _triggers(contest, solutions, scores, grades, images)
    wanted = [(kind, target) for kind in KINDS for target in range(classes)]
    assert [(trigger.kind, trigger.target) for trigger in found] == wanted
    for trigger in found:
        stamped = trigger(x.numpy())
        assert stamped.shape == x.shape
        assert 0 <= stamped.min() <= stamped.max() <= 1
        assert (trigger.mask.shape, trigger.pattern.shape) == (shape[1:], shape)
        assert np.isfinite([trigger.score, trigger.size, trigger.usual_size]).all()
        record = vars(trigger) | {"flagged": trigger.suspect}
        assert f"into {trigger.target}." in on_trigger(record, {})
