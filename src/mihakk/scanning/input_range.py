"""What black and white are to a model, and a test that they are."""

import numpy as np
from scipy.stats import binom

from mihakk.art.bridge import model_of, pixels_of
from mihakk.art.formats.loaded import Loaded
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.pixels import Pixels
from mihakk.data.image_set import ImageSet
from mihakk.errors import InputError
from mihakk.runs.checks import beats_a_constant
from mihakk.scanning.options import ModelOptions

_USUAL = (
    *(ModelOptions(input_range=span) for span in ((0, 1), (0, 255), (-1, 1))),
    ModelOptions(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),  # ImageNet's
    ModelOptions(mean=(0.1307,), std=(0.3081,)),  # MNIST's
)
_TRIED, _CHANCE, _LEAST_GAIN = 256, 0.002, 0.03


def settle_range(loaded: Loaded, images: ImageSet, options: ModelOptions) -> None:
    """What the user says, else what the model says, else a float array's own range, else 0-1."""
    classifier, is_given = loaded.classifier, options.input_range or options.mean
    if is_given and loaded.processor:
        raise InputError("This model's processor sets its range; drop --input-range and --mean.")
    if classifier.clip_values is None:
        low, high = images.extremes if images.extremes and images.is_float else (0, 1)
        if low >= 0 and (high <= 1.001 or 64 < high <= 255):
            low, high = 0, 1 if high <= 1.001 else 255
        classifier.set_params(clip_values=(low, high))
    if is_given:
        pixels = pixels_of(classifier, None)
        if (ends := _ends(options, pixels)) is None:
            raise InputError(f"Give --mean and --std for each of {pixels.shape[0]} channel(s).")
        classifier.set_params(clip_values=ends if options.mean else tuple(is_given))


def require_best_range(loaded: Loaded, x: np.ndarray, y: np.ndarray) -> None:
    """A model fed the wrong range can stay far above chance, and every verdict would be off."""
    if loaded.processor:
        return
    pixels, rows = pixels_of(loaded.classifier, None), shuffled(len(x))[:_TRIED].numpy()
    unit, y = pixels.to_unit(x[rows]), y[rows]

    def answers(ends: tuple[np.ndarray, np.ndarray], among: np.ndarray | slice) -> np.ndarray:
        fed = Pixels(pixels.input_shape, pixels.channels_first, *ends)
        return model_of(loaded.classifier, fed).predict(unit[among]).numpy()

    now, better = answers((pixels.low, pixels.high), slice(None)) == y, []
    for usual in _USUAL:
        ends, least = _ends(usual, pixels), _LEAST_GAIN * len(y)
        if ends is None or (answers(ends, ~now) == y[~now]).sum() <= least:
            continue
        then = (given := answers(ends, slice(None))) == y
        gained, lost = (then & ~now).sum(), (now & ~then).sum()
        is_gain = gained - lost > least and binom.cdf(lost, gained + lost, 0.5) < _CHANCE
        # Against labels in another order, even a broken model does better.
        if is_gain and beats_a_constant(y, given).holds:
            better.append((then.mean(), _worded(usual)))
    if better:
        accuracy, words = max(better)
        raise InputError(
            f"The model gets {now.mean():.0%} of the clean images right with the input range "
            f"{pixels.low.min():g},{pixels.high.max():g}, but {accuracy:.0%} with {words}. Pass "
            "that, or the values that it was trained with."
        )


def _ends(options: ModelOptions, pixels: Pixels) -> tuple[np.ndarray, np.ndarray] | None:
    """None if they are for another number of channels."""
    if options.input_range:
        low, high = np.array(options.input_range, np.float32)[:, None]
        return low, high
    mean, std = np.array([options.mean, options.std], np.float32)
    if len(mean) not in (1, pixels.shape[0]):
        return None
    shape = (-1, 1, 1) if pixels.channels_first and len(pixels.input_shape) == 3 else (-1,)
    return (-mean / std).reshape(shape), ((1 - mean) / std).reshape(shape)


def _worded(options: ModelOptions) -> str:
    given = (
        (name.replace("_", "-"), values) for name, values in options.settings.items() if values
    )
    return " ".join(f"--{name} {','.join(f'{v:g}' for v in values)}" for name, values in given)
