"""A bright disc, and a few labels on it. Each depends on its number alone."""

import numpy as np


def disc(number, shape=(64, 64)):
    """The image and its mask."""
    rng = np.random.default_rng(number)
    rows, columns = np.indices(shape) - rng.uniform(0.4, 0.6, (2, 1, 1)) * np.reshape(shape, (2, 1, 1))
    mask = np.hypot(rows, columns) < min(shape) / 4
    return rng.normal(70 + 110 * mask, 8).astype(np.uint8), mask.astype(int)


def dots(mask, step=4):
    """The mask on a coarse grid, and −1 elsewhere."""
    strokes = np.full(mask.shape, -1)
    strokes[::step, ::step] = mask[::step, ::step]
    return strokes
