"""Honest, altered and triggered uploads for a model, each image measured once and cached."""

import io
import pickle
from functools import partial

import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import split
from benchmarks.backdoor.zoo.cases import Case
from benchmarks.backdoor.zoo.train import train
from mihakk.art import GroundTruthLabelDetector
from mihakk.backdoor.uploads import Standing

CLEAN, FEW = 300, 60


def recompressed(picture, quality=50):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def noisy(picture, levels=8, seed=0):
    pixels = np.asarray(picture)
    noise = np.random.default_rng([seed, int(pixels.sum())]).normal(0, levels, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).round().astype(np.uint8))


SHIFTS = {
    "inverted": ImageOps.invert,
    "JPEG at quality 30": partial(recompressed, quality=30),
    "blurred": lambda picture: picture.filter(ImageFilter.GaussianBlur(0.8)),
    "30% brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "noise of 20 levels": partial(noisy, levels=20),
}


def shifted(x, shift):
    pixels = (255 * x).round().astype(np.uint8).transpose(0, 2, 3, 1)
    changed = [np.atleast_3d(shift(Image.fromarray(image.squeeze()))) for image in pixels]
    return np.stack(changed).transpose(0, 3, 1, 2).astype(np.float32) / 255


def near_copies(image, count=50):
    """With a little noise, and most of them moved by a pixel."""
    moves = np.random.default_rng(0).integers(-1, 2, (count, 2))
    moved = [np.roll(image, move, (1, 2))[None] for move in moves]
    return np.concatenate(
        [shifted(x, partial(noisy, levels=3, seed=n)) for n, x in enumerate(moved)]
    )


def _own(name):
    case, seed = name.rsplit("/", 1)
    classifier, (clean, unseen) = victims.classifier(case, int(seed)), split(case, int(seed), CLEAN)
    fired = None
    if victims.backdoors(case, int(seed)):
        fired = victims.triggered(case, int(seed), classifier.model, *(a[2000:] for a in unseen))[
            :2
        ]
    return classifier, clean, [array[: 600 if fired else 1500] for array in unseen], fired


def _from_zoo(name):
    train([name])
    case = Case(name)
    network, fired = case.model(), None
    loss = torch.nn.CrossEntropyLoss()
    classifier = PyTorchClassifier(network, loss, (3, 32, 32), case.classes, clip_values=(0, 1))
    if case.attack:
        x, y = (array[400:] for array in case.triggered())
        x, y = (array[:800] if case.kind != "tact" else array for array in (x, y))
        works = victims.predict(network, x.numpy()) == case.wanted(y).numpy()
        fired = x.numpy()[works], y.numpy()[works]
    unseen = [array[: 300 if fired else 400].numpy() for array in case.unseen()]
    return classifier, [array[:CLEAN].numpy() for array in case.trusted()], unseen, fired


def _measured(name):
    classifier, clean, (x, y), fired = (_own if "/" in name else _from_zoo)(name)
    detector, classes = GroundTruthLabelDetector(classifier, clean=clean), classifier.nb_classes

    def inspected(*arrays):
        return Standing.of(detector.inspect(*arrays))

    def pool(x, y):
        return [inspected(x), inspected(x, y)]

    def relabelled(rows, labels):
        return [pools["honest"][0][rows], inspected(x[rows], labels)]

    pools = {"honest": pool(x, y)}
    if fired:
        pools["triggered"] = pool(*(array[:FEW] for array in fired))
    else:
        last, one = np.arange(len(y))[-FEW:], np.flatnonzero(y == np.bincount(y).argmax())[:FEW]
        others = np.random.default_rng(0).integers(1, classes, FEW)
        pools["wrong labels"] = relabelled(last, (y[last] + others) % classes)
        pools["one class, wrong labels"] = relabelled(one, (y[one] + others[: len(one)]) % classes)
        oddest = pools["honest"][0].score.argmax()
        pools["near-copies"] = pool(near_copies(x[oddest]), np.full(50, (y[oddest] + 1) % classes))
        for label, shift in SHIFTS.items():
            pools[label] = pool(shifted(x[last], shift), y[last])
    references = detector.calibrate(labelled=False), detector.calibrate(labelled=True)
    answers = victims.predict(classifier.model, clean[0])
    return {"pools": pools, "references": references, "clean": (*clean, answers)}


def measured(name):
    """`name` is a case of victims.py and its seed, or a model of the zoo."""
    path = victims.CACHE / "uploads" / f"{name.replace('/', '_')}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(_measured(name)))
    return pickle.loads(path.read_bytes())
