"""The Arabic attacks as TextAttack recipes."""

from dataclasses import asdict
from typing import Any

from textattack import Attack
from textattack.attack_recipes import AttackRecipe
from textattack.constraints.pre_transformation import RepeatModification

from mihakk.arabic.kinds.auditory import Mode
from mihakk.attack.draws import RandomDraws
from mihakk.attack.recipes import RECIPES
from mihakk.textattack.goal import AnyOtherLabel
from mihakk.textattack.searches import AdaptiveGreedySearch, CSFSearch, HostedSearch
from mihakk.textattack.swaps import SWAP_OF, ArabicAuditorySwap, ArabicSwap


def _attack(model_wrapper: Any, swap: ArabicSwap, search: HostedSearch) -> Attack:
    return Attack(AnyOtherLabel(model_wrapper), [RepeatModification()], swap, search)


class _PaperRecipe(AttackRecipe):
    name: str

    @classmethod
    def build(cls, model_wrapper: Any, mode: Mode = "both", **settings: Any) -> Attack:
        """`mode` is `ArabicAuditorySwap`'s, and the other settings are `CSFSearch`'s."""
        search = CSFSearch(**asdict(RECIPES[cls.name].search) | settings)
        return _attack(model_wrapper, ArabicAuditorySwap(mode), search)


class _GreedyRecipe(AttackRecipe):
    name: str

    @classmethod
    def build(cls, model_wrapper: Any, **settings: Any) -> Attack:
        """The settings are `AdaptiveGreedySearch`'s."""
        recipe = RECIPES[cls.name]
        search = AdaptiveGreedySearch(**asdict(recipe.search) | settings)
        return _attack(model_wrapper, SWAP_OF[str(recipe.edits)](), search)


class ArNatural(AttackRecipe):
    """Real slips at their real rates, drawn once: its success rate is what writers will do."""

    name = "ar-natural"

    @classmethod
    def build(
        cls, model_wrapper: Any, max_edits: int | None = None, seed: int | None = None
    ) -> Attack:
        search = HostedSearch(RandomDraws(max_edits, draws=1), seed)
        return _attack(model_wrapper, SWAP_OF["natural"](), search)


class ArAttack1(_PaperRecipe):
    """Laatyaoui & Saber (2026): one sound-alike edit, in the word that CSF ranks first."""

    name = "ar-attack1"


class ArAttack2(_PaperRecipe):
    """Laatyaoui & Saber (2026): one sound-alike edit in each of the top two words."""

    name = "ar-attack2"


class ArAttack5(_PaperRecipe):
    """Laatyaoui & Saber (2026): one sound-alike edit in each of the top five words."""

    name = "ar-attack5"


class ArSpelling(_GreedyRecipe):
    """Up to five slips that Arabic writers make."""

    name = "ar-spelling"


class ArVisual(_GreedyRecipe):
    """Up to five look-alike letters."""

    name = "ar-visual"


class ArTypos(_GreedyRecipe):
    """Up to five adjacent keys."""

    name = "ar-typos"


class ArMax(_GreedyRecipe):
    """Up to five edits that a reader sees through."""

    name = "ar-max"
