"""Which models the defences were developed on, and which they are reported on."""

from benchmarks import common
from benchmarks.backdoor.zoo.attacks import ATTACKS
from benchmarks.backdoor.zoo.networks import NETWORKS

RESULTS = common.RESULTS / "zoo"
TOOK = 0.7  # the attack success from which a backdoor is scored
UNSEEN_ATTACKS = ("low_frequency", "sample_specific", "adaptive_patch")
ADAPTIVE_ATTACKS = ("adaptive_blend", "adaptive_patch")


def _dealt(attacks, rounds, first_seed):
    """Each round gives every attack another network, data set and style of training."""
    return [
        f"{('cifar10', 'gtsrb')[(turn + place + place // 4) % 2]}-{list(NETWORKS)[(turn + place) % 4]}"
        f"-{attack}-{first_seed + (turn + place // 2) % 3}"
        for turn in range(rounds)
        for place, attack in enumerate(attacks)
    ]


def _clean(seeds):
    return [f"{data}-{net}-clean-{seed}" for seed in seeds for data in ("cifar10", "gtsrb") for net in NETWORKS]


SETS = {
    "development": _dealt([a for a in ATTACKS if a not in UNSEEN_ATTACKS], 4, 3) + _clean((3, 4)),
    "held-out": _dealt(ATTACKS, 3, 21) + _clean((21, 23)),
}
RETRAINED = [name for name in SETS["held-out"][:12] if name.split("-")[2] in ("blended", "wanet", "adaptive_blend")]
