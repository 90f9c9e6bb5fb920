from torch import Tensor

from mihakk.backdoor.frequencies import filtered, fineness
from mihakk.backdoor.suspects import Suspects

MEANINGS = {"texture": "its fine grain alone pulls clean images towards the same label"}


def measure(suspects: Suspects) -> dict[str, Tensor]:
    fine = (fineness(suspects.x) >= 0.7).float()
    hosts = suspects.hosts[:, :8]
    grained = hosts + filtered(fine, suspects.x[:, None] - hosts)
    before = suspects.lead_in(suspects.host_logits[:, :8])
    return {"texture": (suspects.lead(grained.clamp(0, 1)) - before).mean(1)}
