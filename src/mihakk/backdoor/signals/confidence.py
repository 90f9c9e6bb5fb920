from torch import Tensor

from mihakk.backdoor.model import margin
from mihakk.backdoor.suspects import Suspects

MEANINGS = {"margin": "the model is unusually sure of its answer"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    return {"margin": margin(suspects.logits, suspects.target)}
