"""Defaults that the command line shares with Python. Light, so that help stays instant."""

from collections.abc import Sequence
from dataclasses import dataclass

DEFAULT_RECIPES = ("ar-natural", "ar-attack5", "ar-spelling")
# TextAttack's own default, so that both commands agree out of the box.
DEFAULT_SEED = 765

FOLD_NAMES = ("auto", "sound", "light", "safe", "none")


@dataclass(frozen=True)
class HardeningOptions:
    fold: str = "auto"
    epochs: int | None = None
    learning_rate: float | None = None
    recipes: Sequence[str] = ("ar-natural", "ar-spelling", "unseen-typos")
    max_edits: int = 2
    attack_rows: int = 200
    seed: int = DEFAULT_SEED
