"""Our searches as TextAttack search methods."""

from dataclasses import asdict
from typing import Any

import torch
from textattack.goal_function_results import GoalFunctionResultStatus
from textattack.search_methods import SearchMethod
from textattack.shared import logger
from textattack.shared.validators import transformation_consists_of_word_swaps

from mihakk.attack.csf import PaperSearch, Ranking
from mihakk.attack.draws import RandomDraws
from mihakk.attack.greedy import GreedySearch
from mihakk.textattack.board import AttackBoard
from mihakk.textattack.edited_text import EditedText


class HostedSearch(SearchMethod):
    """Drives one search through an attack's transformation, constraints and goal function."""

    def __init__(self, search: PaperSearch | GreedySearch | RandomDraws, seed: int | None) -> None:
        self.settings = list(asdict(search))
        self.kind = type(search)
        self.seed = seed
        self.__dict__.update(asdict(search))

    def perform_search(self, initial_result: Any) -> Any:
        if initial_result.goal_status == GoalFunctionResultStatus.SUCCEEDED:
            return initial_result
        # Logs and metrics compare the two texts word by word, so both need whole words.
        initial_result.attacked_text = EditedText.with_whole_words(initial_result.attacked_text)
        # `--random-seed` arrives after the attack is built, and only torch remembers it.
        seed = torch.initial_seed() if self.seed is None else self.seed
        search = self.kind(**{name: getattr(self, name) for name in self.settings})
        result, doubt = AttackBoard(self, initial_result, seed).play(search)
        if doubt and result.goal_status != GoalFunctionResultStatus.SUCCEEDED:
            result.attacked_text.attack_attrs["untested"] = doubt
            logger.warning(f"Untested, though TextAttack counts it as failed: {doubt}.")
        return result

    def check_transformation_compatibility(self, transformation: Any) -> bool:
        return bool(transformation_consists_of_word_swaps(transformation))

    @property
    def is_black_box(self) -> bool:
        return True

    def extra_repr_keys(self) -> list[str]:
        return self.settings


class CSFSearch(HostedSearch):
    """Ranks the words once by the combined score function, and edits the top `max_edits`.

    Each word gets one of its edits at random. `seed` defaults to TextAttack's random seed.
    """

    def __init__(
        self,
        max_edits: int = 5,
        lambda_: float = 1.0,
        ranking: Ranking = "csf",
        stop_at_first_flip: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(PaperSearch(max_edits, lambda_, ranking, stop_at_first_flip), seed)


class AdaptiveGreedySearch(HostedSearch):
    """Spends its queries where a flip is likeliest, stops at the first, and drops spare edits.

    `effort` scales the queries that it spends on each edit.
    """

    def __init__(self, max_edits: int = 5, effort: float = 1.0, seed: int | None = None) -> None:
        super().__init__(GreedySearch(max_edits, effort), seed)
