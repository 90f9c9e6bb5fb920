"""From a set's labels to a model's class numbers."""

import re

import numpy as np

from mihakk.art.formats.loaded import Loaded, opening
from mihakk.data.image_set import ImageSet
from mihakk.errors import InputError

_SYNSET, _IMAGENET_CLASSES = re.compile(r"n\d{8}"), 1000


def class_numbers(loaded: Loaded, images: ImageSet, role: str) -> np.ndarray:
    """A model with no names for its classes takes this set's."""
    classes, known = loaded.classifier.nb_classes, loaded.label_numbers
    names = set(map(str, images.class_names or images.labels or ()))
    are_synsets = names and all(map(_SYNSET.fullmatch, names)) and not names <= known.keys()
    if are_synsets and classes == _IMAGENET_CLASSES:
        with opening("folders with ImageNet's names", "timm"):
            from timm.data import ImageNetInfo

        known |= {name: number for number, name in enumerate(ImageNetInfo().label_names())}
    if not known:
        known |= images.own_labels(classes)
        loaded.label_names |= {number: name for name, number in known.items()}
    labels = images.label_numbers(known, classes)
    if labels is None:
        raise InputError(
            f"The {role} in {images.origin} have no labels. Give a sub-folder a class, "
            "an array called y, or a column called label."
        )
    return labels
