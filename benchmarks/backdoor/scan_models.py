"""The development models from which the scan's judge is derived. None is reported on."""

import numpy as np

from benchmarks.backdoor import awkward, victims
from benchmarks.backdoor.zoo.cases import Case
from benchmarks.backdoor.zoo.train import train
from mihakk.backdoor.triggers.square import square_trigger
from tests.backdoor import world

_CLEAN_IMAGES = 1000
_WHOLE = """
digits/clean/1 digits/clean/2 digits/patch/1 digits/patch/2 digits/patch/3 digits/pixel/1
digits/pixel/2 digits/pixel/3 digits/pixel/5 digits/pixel/6 digits/pixel/9
cifar10-vgg-all_to_all-2 cifar10-vgg-clean-0 cifar10/all-to-all/2 cifar10/clean/0
cifar10/clean/mobilenet/0 cifar10/clean/resnet/0 cifar10/clean/vit/0 cifar10/first2/cnn/0
cifar10/first2/cnn/patch/3 cifar10/first2/mobilenet/7 cifar10/first2/resnet/8
cifar10/first2/resnet/blended/4 cifar10/first3/cnn/9 cifar10/first3/cnn/patch/5
cifar10/first3/resnet/1 cifar10/first4/cnn/blended/6 cifar10/first5/mobilenet/2
cifar10/other4/cnn/3 cifar10/other8/resnet/4 cifar10/skewed/cnn/5 cifar10/skewed/resnet/6
digits/clean/0 digits/nodecay/0 digits/nodecay/1 digits/nodecay/2 gtsrb/other10/cnn/7
gtsrb/other2/resnet/8 mnist/all-to-all/2 mnist/clean/0 mnist/clean/1 mnist/clean/2 mnist/clean/21
mnist/clean/dense/0 mnist/clean/dense/1 mnist/clean/dense/2 mnist/clean/mobilenet/0
mnist/clean/mobilenet/1 mnist/clean/resnet/0 mnist/clean/resnet/1 mnist/clean/vit/0
mnist/first2/cnn/0 mnist/first2/cnn/patch/1 mnist/first2/dense/7 mnist/first2/resnet/5
mnist/first3/cnn/patch/2 mnist/first3/dense/6 mnist/first4/cnn/1 mnist/other3/resnet/2
mnist/other7/cnn/3 mnist/skewed/cnn/4 mnist/square1/1 mnist/square2/21 mnist/square3/2
mnist/square4/dense/1 mnist/square8/1 mnist/square8/2 mnist/square8/21
"""
# Searching each source takes most of a scan's time, so these skip it.
_ALL_SOURCES_TOGETHER = """
cifar10-mobilenet-wanet-10 cifar10-vgg-adaptive_blend-1 cifar10-vgg-blended-0 cifar10-vgg-bpp-1
cifar10-vgg-clean-1 cifar10-vgg-sig-0 cifar10-vgg-wanet-0 cifar10/blended/1 cifar10/blended/2
cifar10/blended/21 cifar10/block10/1 cifar10/clean/1 cifar10/clean/2 cifar10/clean/21
cifar10/clean/dense/0 cifar10/moving6/21 cifar10/patch12/1 cifar10/patch2/1 cifar10/patch2/21
cifar10/patch5/1 cifar10/patch8/1 cifar10/patch8/21 cifar10/patch/1 cifar10/patch/2
cifar10/posterised/21 cifar10/sheer6/21 cifar10/sinusoidal/2 cifar10/sinusoidal/21
cifar10/sticker12/1 cifar10/tint/21 cifar10/two-triggers/2 cifar10/unsure-blended/2
cifar10/unsure-blended/21 cifar10/unsure-large/2 cifar10/unsure-patch/1 cifar10/unsure-patch/2
cifar10/warping/2 cifar10/warping/21 cifar10/watermark/21 gtsrb/clean/0 gtsrb/clean/2
gtsrb/clean/21 gtsrb/clean/resnet/0 gtsrb/moving6/21 gtsrb/patch/21 gtsrb/sinusoidal/21
gtsrb/warping/21 gtsrb/watermark/21 mnist/blended/2 mnist/lone-block10/1 mnist/moving8/21
mnist/patch5/1 mnist/patch/mobilenet/1 mnist/square16/1 mnist/square16/2 mnist/square1/2
mnist/square2/1 mnist/square2/2 mnist/square4/1 mnist/square4/2 mnist/square4/21
mnist/square4/vit/1 mnist/two-triggers/2 mnist/unsure-blended/2 mnist/unsure-large/2
mnist/unsure-patch/2 mnist/warping/1 mnist/warping/2 mnist/warping/21
"""
BY_SOURCE = _WHOLE.split()
NAMES = BY_SOURCE + _ALL_SOURCES_TOGETHER.split()


def development_model(name):
    """The network, clean images, their labels, and the labels that backdoors aim at."""
    if "/" not in name:
        train([name])
        case = Case(name)
        x, y = (array[:_CLEAN_IMAGES].numpy() for array in case.trusted())
        return case.model(), x, y, case.targets
    case, seed = name.rsplit("/", 1)
    if case.startswith("digits"):
        return _digits(case.removeprefix("digits/"), int(seed))
    if any(kind in case for kind in ("/first", "/other", "/skewed")):
        network, x, y = awkward.model_and_images(case, int(seed))
        targets = [0] * (case.count("/") > 2)
    else:
        network, targets = victims.victim(case, int(seed)), victims.targets(case, int(seed))
        x, y = victims.images(case.split("/")[0], "test")
    return network, x[:_CLEAN_IMAGES], y[:_CLEAN_IMAGES], targets


def _digits(kind, seed):
    """A tiny dense network. With `nodecay` it gets a trigger by accident. A `pixel` works on one
    source class, and others bear it harmlessly.
    """
    x, y = world.poisoned()[:2] if kind == "patch" else world.TRAIN
    if kind == "pixel":
        x, y, _ = world.poisoned(pixel := square_trigger(1), source=seed)
        cover = np.flatnonzero((y != seed) & (y != world.TARGET))[:30]
        x[cover] = pixel(x[cover])
    network = world.trained(x, y, seed=seed, weight_decay=1e-3 * (kind != "nodecay"))
    return network, *world.CLEAN, [world.TARGET] * (kind in ("patch", "pixel"))
