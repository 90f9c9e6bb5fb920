"""Each recipe is a set of edits and a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from mihakk.arabic.edit import Edit
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import Word
from mihakk.attack.csf import PaperSearch
from mihakk.attack.greedy import GreedySearch


@dataclass(frozen=True)
class Recipe:
    """`edits` names a set of slips, or is a function from a word to its edits."""

    name: str
    edits: str | Callable[[Word], list[Edit]]
    search: PaperSearch | GreedySearch

    def edits_of(self, word: Word) -> list[Edit]:
        if isinstance(self.edits, str):
            return slips_of(word, self.edits)
        return sorted(self.edits(word))

    @property
    def stops_at_first_flip(self) -> bool:
        return isinstance(self.search, GreedySearch) or self.search.stop_at_first_flip

    def limited_to(self, max_edits: int | None) -> Self:
        """The paper's recipes are named for their edits, so a limit can only lower them."""
        if max_edits is None:
            return self
        if isinstance(self.search, PaperSearch):
            max_edits = min(max_edits, self.search.max_edits)
        return replace(self, search=replace(self.search, max_edits=max_edits))


RECIPES = {
    recipe.name: recipe
    for recipe in [
        Recipe("ar-attack1", "auditory", PaperSearch(max_edits=1)),
        Recipe("ar-attack2", "auditory", PaperSearch(max_edits=2)),
        Recipe("ar-attack5", "auditory", PaperSearch(max_edits=5)),
        Recipe("ar-spelling", "spelling", GreedySearch()),
        Recipe("ar-visual", "visual", GreedySearch()),
        # It has five times the edits to choose from.
        Recipe("ar-max", "max", GreedySearch(effort=2.0)),
    ]
}
