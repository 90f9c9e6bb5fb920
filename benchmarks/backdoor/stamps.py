"""Triggers that mihakk does not ship, for (n, channels, height, width) arrays in 0-1."""

import numpy as np
from scipy.ndimage import zoom


def painted_block(shape, size, seed):
    """A square of one bright colour, anywhere along the image's edge."""
    random = np.random.default_rng([seed, size])
    top, left = _along_the_edge(random, shape[1] - size)
    colour = random.permutation([1, *random.choice([0, 0.5, 1], shape[0] - 1)])

    def stamp(x):
        x = x.copy()
        x[:, :, top : top + size, left : left + size] = colour[:, None, None]
        return x

    return stamp


def sticker(shape, size, seed, opacity=1.0, moves=False):
    """A square of random cells. Moving at 80% opacity, it is what ART's `insert_image` pastes."""
    random = np.random.default_rng([seed, size])
    room, cell = shape[1] - size, 1 + seed % 2
    corner = _along_the_edge(random, room)
    cells = random.choice([0, 0.5, 1], (shape[0], size, size), p=[0.4, 0.2, 0.4])
    pattern = cells.repeat(cell, 1).repeat(cell, 2)[:, :size, :size]

    def stamp(x):
        x, places = x.copy(), np.random.default_rng(seed).integers(room + 1, size=(len(x), 2))
        for image, place in zip(x, places, strict=True):
            top, left = place if moves else corner
            window = image[:, top : top + size, left : left + size]
            window += opacity * (pattern - window)
        return x

    return stamp


def watermark(shape, seed):
    """A smooth picture, blended in at 20%."""
    knots = np.random.default_rng(seed).random((shape[0], 8, 8))
    picture = zoom(knots, (1, shape[1] / 8, shape[2] / 8)).clip(0, 1).astype(np.float32)
    return lambda x: 0.8 * x + 0.2 * picture


def tint(seed):
    """A photo filter: another gamma for each colour."""
    gammas = np.random.default_rng(seed).permutation(np.float32([0.55, 1.6, 1.0]))
    return lambda x: x ** gammas[:, None, None]


def posterised(x):
    return (x * 5).round() / 5


def _along_the_edge(random, room):
    return random.permutation([random.integers(room + 1), random.choice([0, 1, room])])
