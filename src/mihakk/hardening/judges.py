"""The attacks that judge a hardened model."""

from mihakk.arabic.edit import Edit
from mihakk.arabic.edit_sets import edits_in
from mihakk.arabic.words import Word
from mihakk.attack.greedy import GreedySearch
from mihakk.attack.recipes import RECIPES, Recipe
from mihakk.auditing.run import Settings


def unseen_typos(word: Word) -> list[Edit]:
    """Adjacent keys, without those that training can make too, such as ح for خ."""
    trained = {word.after(edit) for name in ("max", "natural") for edit in edits_in(word, name)}
    return [edit for edit in edits_in(word, "typos") if word.after(edit) not in trained]


UNSEEN = Recipe("unseen-typos", unseen_typos, GreedySearch())


def settings_of(name: str, max_edits: int, seed: int) -> Settings:
    """Writers keep to no limit on their slips."""
    is_random = name in RECIPES and RECIPES[name].is_random
    recipe = UNSEEN if name == UNSEEN.name else name
    return Settings([recipe], None if is_random else max_edits, seed=seed)
