"""Evidence that an image carries a trigger.

Every module here defines `measure(suspects)`, which returns named scores of shape (n,), higher
for a trigger, and `MEANINGS`, which says of each name what a high score shows. Scores may be on
any scale, since each is judged against its own values on clean data.
"""

import importlib
import pkgutil

import torch
from torch import Tensor

from mihakk.backdoor.suspects import Suspects

MODULES = [
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
]
MEANINGS: dict[str, str] = {
    name: meaning for module in MODULES for name, meaning in module.MEANINGS.items()
}


def measure(suspects: Suspects, names: tuple[str, ...]) -> Tensor:
    """(n, len(names)). A saved calibration names its signals, so newer ones never disturb it."""
    scores: dict[str, Tensor] = {}
    for module in MODULES:
        if module.MEANINGS.keys() & names:
            scores |= module.measure(suspects)
    return torch.stack([scores[name] for name in names], 1)
