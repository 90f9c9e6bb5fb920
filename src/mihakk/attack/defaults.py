"""Defaults that the command line shares with Python. No imports, so that help stays instant."""

DEFAULT_RECIPES = ("ar-attack5", "ar-spelling")
# TextAttack's own default, so that both commands agree out of the box.
DEFAULT_SEED = 765
