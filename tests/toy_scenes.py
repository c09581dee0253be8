"""Scenes in which only size tells the object from its decoys. Each depends on its number alone."""

import numpy as np

QUICK = {"n_estimators": 24, "samples_per_image": 800}


def scene(number, shape=(64, 64), size=1.0):
    """An orange disc and three smaller ones on green, with the mask of the large one."""
    rng = np.random.default_rng(number)
    rows, columns = np.indices(np.rint(np.multiply(shape, size)).astype(int)) / size
    mask, *decoys = (
        np.hypot(rows - rng.uniform(10, shape[0] - 10), columns - rng.uniform(10, shape[1] - 10)) < radius
        for radius in (11, 5, 5, 5)
    )
    colours = np.where((mask | np.any(decoys, axis=0))[..., None], (200, 120, 60), (70, 130, 80))
    return rng.normal(colours, 6).clip(0, 255).astype(np.uint8), mask.astype(int)


def scenes(numbers, **how):
    return tuple(map(list, zip(*(scene(number, **how) for number in numbers), strict=True)))
