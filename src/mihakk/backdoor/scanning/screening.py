"""Which labels to search first, at a cost that does not grow with their number."""

import torch
from torch import Tensor

from mihakk.backdoor.model import Model
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.evidence import leans, standing
from mihakk.backdoor.scanning.pictures import squares
from mihakk.backdoor.twin import most_learned
from mihakk.runs import checkpoint

_STEPS, _OPACITY = 24, 0.15
GRADIENTS = 32 * _STEPS


def likeliest_first(clean: Clean) -> list[int]:
    """A label ranks by the stronger of two signs, as each misses backdoors that the other sees."""
    x = clean.images[clean.rows[: most_learned(clean.model)]]
    logits, layers = clean.model.layers(x)
    (won,) = checkpoint.resumed("race", (x, logits), lambda: [_race(clean.model.quick, x, logits)])
    signs = standing(leans(layers[-1], logits)).maximum(standing(won))
    return signs.argsort(descending=True, stable=True).tolist()


def _race(model: Model, x: Tensor, logits: Tensor) -> Tensor:
    """Patches and blends each climb whichever label they have lifted most. Each label's best."""
    random, masks = torch.Generator().manual_seed(0), squares(*model.shape[1:])
    masks = torch.cat([masks, torch.full_like(masks, _OPACITY)])
    patterns = torch.rand(len(masks), *model.shape, generator=random)
    spread = (logits - logits.mean(1, True)).std(0) + 1e-9
    heading, lifted = torch.zeros_like(patterns), torch.zeros(len(masks), model.classes)
    for (step,) in model.batches(torch.arange(_STEPS), "Screening labels", model.batch_size):
        rows = torch.randint(len(x), (len(masks),), generator=random)

        def lead(given: Tensor, runners: Tensor, before: Tensor = logits[rows]) -> Tensor:
            gains = (change := given - before[runners]) - change.mean(1, True)
            lifted[runners] = lifted[runners].lerp(gains.detach() / spread, 0.4)
            return gains / spread * (2 * lifted[runners]).softmax(1)

        gradient = model.gradient(x[rows].lerp(patterns, masks), torch.arange(len(masks)), lead)[1]
        heading = 0.7 * heading + gradient / gradient.abs().mean((1, 2, 3), True).clamp(min=1e-20)
        patterns = (patterns + 0.25 * (1 - step / (_STEPS + 3)) * heading.sign()).clamp(0, 1)
    return lifted.amax(0)
