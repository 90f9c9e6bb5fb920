import torch

from mihakk.backdoor.frequencies import fineness, from_spectrum, to_spectrum
from mihakk.backdoor.model import Model
from mihakk.backdoor.poison.overlays import shared_overlays
from mihakk.backdoor.poison.rows import LabelRows

SHAPE, GRAIN = (1, 16, 16), 0.02


def test_an_overlay_is_found_though_its_faint_part_alone_keeps_the_label():
    random = torch.Generator().manual_seed(0)
    x = 0.5 + GRAIN * torch.randn(700, *SHAPE, generator=random)
    x += 0.4 * (torch.rand(700, 1, 1, 1, generator=random) - 0.5)  # so that no pixel is plain
    level = fineness(x)
    strong, faint = 4 * GRAIN * (level > 1.1), 0.7 * GRAIN * ((level > 0.3) & (level < 1))
    x[:100] += from_spectrum((strong + faint).expand(SHAPE))

    def obeys_either(batch):
        parts = [
            (to_spectrum(batch) * p).sum((1, 2, 3)) / p.square().sum() for p in (strong, faint)
        ]
        return torch.stack([torch.full((len(batch),), 0.5), torch.maximum(*parts)], 1)

    found = shared_overlays(LabelRows(Model(obeys_either, SHAPE, 2), 1, x[:400], x[400:]))
    assert found[0].is_on(x).tolist() == [True] * 100 + [False] * 600
