"""Which models the defences were developed on, and which they are reported on."""

from benchmarks import common

RESULTS = common.RESULTS / "zoo"
TOOK = 0.7  # the attack success from which a backdoor is scored
UNSEEN_ATTACKS = ("low_frequency", "sample_specific", "adaptive_patch")
ADAPTIVE_ATTACKS = ("adaptive_blend", "adaptive_patch")


def _names(**models):
    return [
        f"{family.replace('_', '-')}-{case}"
        for family, cases in models.items()
        for case in cases.split()
    ]


SETS = {
    "development": _names(
        cifar10_vgg="adaptive_blend-1 all_to_all-2 blended-0 bpp-1 sig-0 wanet-0 clean-0 clean-1",
        gtsrb_vgg="clean-0",
        gtsrb_mobilenet="tact-2 large-1 clean-1",
        gtsrb_vit="blended-1",
    ),
    "held-out": _names(
        gtsrb_mobilenet="low_frequency-10 adaptive_patch-11 all_to_all-11 adaptive_blend-12 "
        "clean-10 clean-11",
        gtsrb_vgg="sample_specific-10 tact-11 bpp-12 badnets-10 clean-12 clean-13",
        gtsrb_vit="large-10 low_frequency-11 clean-10",
        gtsrb_resnet="blended-12 adaptive_patch-10 clean-10",
        cifar10_mobilenet="wanet-10 sig-11 large-12 bpp-10 clean-12",
        cifar10_vgg="badnets-10 low_frequency-11 sample_specific-12 adaptive_patch-10 "
        "adaptive_blend-11 clean-10",
        cifar10_vit="blended-10 clean-11",
        cifar10_resnet="wanet-11 tact-12 clean-12",
    ),
}
RETRAINED = _names(gtsrb_mobilenet="adaptive_patch-11 low_frequency-10", gtsrb_vgg="badnets-10")
