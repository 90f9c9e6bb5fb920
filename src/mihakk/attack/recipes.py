"""Each recipe is a set of edits and a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from mihakk.arabic.edit import Edit
from mihakk.arabic.edit_sets import EDITS_VERSION, edits_in
from mihakk.arabic.words import Word
from mihakk.attack.csf import PaperSearch
from mihakk.attack.draws import RandomDraws
from mihakk.attack.greedy import GreedySearch
from mihakk.attack.label_search import LabelSearch


@dataclass(frozen=True)
class Recipe:
    """`edits` names a set of slips, or is a function from a word to its edits."""

    name: str
    edits: str | Callable[[Word], list[Edit]]
    search: PaperSearch | GreedySearch | LabelSearch | RandomDraws

    def edits_of(self, word: Word) -> list[Edit]:
        if isinstance(self.edits, str):
            return edits_in(word, self.edits)
        return sorted(self.edits(word))

    @property
    def is_random(self) -> bool:
        return isinstance(self.search, RandomDraws)

    def record(self) -> dict[str, Any]:
        """What two runs of it must share, for their results to be merged or compared."""
        search = self.search
        stops = search.stop_at_first_flip if isinstance(search, PaperSearch) else not self.is_random
        record = {"max_edits": search.max_edits, "stops_at_first_flip": stops}
        if isinstance(search, RandomDraws):
            record["draws"] = search.draws
        if isinstance(search, LabelSearch):
            record["labels_only"] = True
        is_ours = isinstance(self.edits, str) and self.edits != "auditory"
        return record | {"edits": EDITS_VERSION} if is_ours else record

    def without_scores(self) -> Self | None:
        """For a model that gives labels only. The paper's search has no such form."""
        if isinstance(self.search, GreedySearch):
            return replace(self, search=LabelSearch(self.search.max_edits))
        return None if isinstance(self.search, PaperSearch) else self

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
        Recipe("ar-natural", "natural", RandomDraws()),
        Recipe("ar-attack1", "auditory", PaperSearch(max_edits=1)),
        Recipe("ar-attack2", "auditory", PaperSearch(max_edits=2)),
        Recipe("ar-attack5", "auditory", PaperSearch(max_edits=5)),
        Recipe("ar-spelling", "spelling", GreedySearch()),
        Recipe("ar-visual", "visual", GreedySearch()),
        Recipe("ar-typos", "typos", GreedySearch()),
        # It has many times the edits to choose from.
        Recipe("ar-max", "max", GreedySearch(effort=2.0)),
    ]
}
