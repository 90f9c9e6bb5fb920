from torch import Tensor

from mihakk.backdoor.suspects import Suspects

MEANINGS = {"novelty": "its label rests on pixel values that clean images do not have there"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    return {"novelty": suspects.lead_lost(suspects.x.clamp(*suspects.usual_range))}
