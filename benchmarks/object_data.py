"""The sets of numbered objects: real nuclei, and simulated objects that are neither round nor of one size."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import skimage.io
from scipy import ndimage

from benchmarks.segmentation_data import Part

_SIDE = 256
_IMAGES = 8
_TRIES = 90
_MOST_HIDDEN = 0.12  # The share of a new object that may lie under earlier ones.

Shape = Callable[[np.random.Generator], np.ndarray]


@cache
def numbered(data: Path, name: str, part: str) -> Part:
    """``part`` is "train" or "test". Of hela's four frames the two crowded ones are the test part."""
    if name in SIMULATED:
        random = np.random.default_rng(part == "test")
        images, masks = zip(*(_scene(SIMULATED[name], random) for _ in range(_IMAGES)), strict=True)
        return Part(list(images), list(masks))
    root = data / name
    folders = (
        (root / "img", root / "gt") if name == "hela" else (root / part / "images", root / part / "masks")
    )
    chosen = slice(None) if name != "hela" else slice(2) if part == "train" else slice(2, None)
    images, masks = ([skimage.io.imread(path) for path in sorted(own.iterdir())[chosen]] for own in folders)
    return Part(images, [mask.astype(np.int32) for mask in masks])


def _particle(random: np.random.Generator) -> np.ndarray:
    """A lobed, stretched outline, 10 to 60 pixels across."""
    angles, waves = np.linspace(0, 2 * np.pi, 90), np.arange(2, 7)[:, None]
    bumps = (
        random.normal(0, 0.4, waves.shape)
        / waves
        * np.cos(waves * angles + random.uniform(0, 7, waves.shape))
    )
    points = 5 * 6 ** random.random() * np.exp(bumps.sum(axis=0) + 1j * angles)
    stretch = random.uniform(1, 1.4)
    points = (points.real * stretch + 1j * points.imag / stretch) * np.exp(7j * random.random())
    return cv2.fillPoly(np.zeros((_SIDE, _SIDE), np.uint8), [_placed(points, random)], 1) > 0


def _worm(random: np.random.Generator) -> np.ndarray:
    """A bent rod, 5 to 11 pixels wide and 20 to 90 long."""
    bends = random.normal(random.normal(0, 0.03), 0.06, random.integers(20, 90))
    points = np.exp(1j * (7 * random.random() + bends.cumsum())).cumsum()
    line = [_placed(points - points.mean(), random)]
    return cv2.polylines(np.zeros((_SIDE, _SIDE), np.uint8), line, False, 1, int(random.integers(4, 11))) > 0


SIMULATED: dict[str, Shape] = {"particles": _particle, "worms": _worm}


def _placed(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.rint(np.column_stack([points.real, points.imag]) + random.uniform(0, _SIDE, 2)).astype(np.int32)


def _scene(shape: Shape, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Textured objects that touch, each with its own brightness and a darker edge, under blur and noise."""
    mask, image = np.zeros((_SIDE, _SIDE), np.int32), np.full((_SIDE, _SIDE), 50.0)
    for _ in range(2 * _TRIES):
        drawn = shape(random)
        own = drawn & (mask == 0)
        if own.sum() >= max(20, (1 - _MOST_HIDDEN) * drawn.sum()) and ndimage.label(own)[1] == 1:
            mask[own] = mask.max() + 1
            shading = 1 - 0.45 * np.exp(-ndimage.distance_transform_edt(own) / 2)
            image[own] = (random.uniform(120, 190) * shading)[own]
    image *= 1 + 0.8 * ndimage.gaussian_filter(random.normal(size=image.shape), 2)
    image = ndimage.gaussian_filter(image, 1) + random.normal(0, 8, image.shape)
    return image.clip(0, 255).astype(np.uint8), mask
