from torch import Tensor

from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

MEANINGS = {
    "carry": "a small part of it, pasted onto clean images, gives them the same label",
    "pull": "a small part of it, pasted onto clean images, pulls them hard towards the same label",
}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    moved = in_space(suspects)
    return {"carry": moved.carry, "pull": moved.pull}
