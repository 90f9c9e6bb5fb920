"""Arabic transformations, searches, recipes and an augmenter for TextAttack."""

from importlib import import_module
from typing import TYPE_CHECKING

import mihakk._startup  # noqa: F401 - for interpreters that did not read mihakk.pth

if TYPE_CHECKING:
    from mihakk.textattack.augmenter import *  # noqa: F403
    from mihakk.textattack.recipes import *  # noqa: F403
    from mihakk.textattack.searches import *  # noqa: F403
    from mihakk.textattack.swaps import *  # noqa: F403

# Loaded on first use, because this package is imported while TextAttack still is.
_MODULE_OF = {
    "AdaptiveGreedySearch": "searches",
    "ArAttack1": "recipes",
    "ArAttack2": "recipes",
    "ArAttack5": "recipes",
    "ArMax": "recipes",
    "ArNatural": "recipes",
    "ArSpelling": "recipes",
    "ArTypos": "recipes",
    "ArVisual": "recipes",
    "ArabicAuditorySwap": "swaps",
    "ArabicAugmenter": "augmenter",
    "ArabicMaxSwap": "swaps",
    "ArabicNaturalSwap": "swaps",
    "ArabicSpellingSwap": "swaps",
    "ArabicTyposSwap": "swaps",
    "ArabicVisualSwap": "swaps",
    "CSFSearch": "searches",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
