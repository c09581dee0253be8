"""Small pictures that are easy to learn from. Each depends on its number alone."""

import numpy as np
from PIL import Image

ROWS, COLS = np.mgrid[:32, :32]


def _save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.clip(values, 0, 255).astype(np.uint8)).save(path)


def write_stripes(folder, numbers, *, classes=("narrow", "wide"), gain=1.0):
    """A picture of narrow and one of wide stripes for each number, each in its class's folder."""
    for number in numbers:
        for name, period in zip(classes, (4, 12), strict=True):
            rng = np.random.default_rng([number, period])
            wave = np.sin(2 * np.pi * (COLS / period + rng.random()))
            _save(folder / name / f"{number}.png", gain * rng.normal(128 + 70 * wave, 10))
    return folder


def write_discs(folder, numbers):
    """A bright disc on a dark ground for each number. Returns the folders of images and of masks."""
    for number in numbers:
        rng = np.random.default_rng(number)
        disc = np.hypot(ROWS - rng.uniform(10, 22), COLS - rng.uniform(10, 22)) < rng.uniform(6, 9)
        _save(folder / "images" / f"{number}.png", rng.normal(70 + 110 * disc, 15))
        _save(folder / "masks" / f"{number}.png", 255 * disc)
    return folder / "images", folder / "masks"
