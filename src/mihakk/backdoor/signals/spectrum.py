from torch import Tensor

from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_frequency

MEANINGS = {"spectrum": "a few of its frequencies, put into clean images, give them the same label"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    return {"spectrum": in_frequency(suspects).carry}
