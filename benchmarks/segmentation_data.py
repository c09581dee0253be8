"""The segmentation data sets, read as the command line would read them."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data
import skimage.io
from scipy.spatial import KDTree

from msmodels.evaluation.segmentation import confusion_matrix, overlap
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

READINGS = {
    "flowers": MaskReading(classes=("background=2,3,4", "flower=1")),
    "camvid": MaskReading(ignore=("11",)),
    "hela": MaskReading(classes=("background=0", "nucleus=rest")),
}
SCORED = {
    "horses-150": 1,
    "flowers": 1,
    "membranes": 0,
    "hela": 1,
    "cracks": 1,
    "mosaics": None,
    "camvid": None,
    "vnc-3d": None,
}
"""The class whose overlap counts, or ``None`` for the mean over all."""

TRAINING_PIXELS = 60_000
"""How many labelled pixels each peer learns from."""

_STROKE_STEPS = 60


class Part(NamedTuple):
    """Images (..., channels), and masks of class numbers in which −1 is unlabelled."""

    images: list[np.ndarray]
    masks: list[np.ndarray]
    spacing: tuple[float, ...] | None = None


@cache
def load(data: Path, name: str, part: str) -> Part:
    """``part`` is "train", "test" or "test-mixed". Of hela's four images, the last is the test part."""
    if name in ("cracks", "mosaics"):
        return _cracks(part) if name == "cracks" else _mosaics(data, part)
    reading, root = READINGS.get(name, MaskReading()), data / name
    folders = (
        (root / "img", root / "gt") if name == "hela" else (root / part / "images", root / part / "masks")
    )
    entries = list_masked(*folders, reading)
    if name == "hela":
        entries = entries[:-1] if part == "train" else entries[-1:]
    found = read_dataset(entries, reading)
    return Part(found.images, [np.asarray(mask) for mask in found.masks], found.samples[0].spacing)


def pooled_overlap(name: str, test: Part, predicted: Sequence[np.ndarray]) -> float:
    n_classes = 1 + max(int(mask.max()) for mask in (*test.masks, *predicted))
    pairs = zip(test.masks, predicted, strict=True)
    return float(overlap(sum(confusion_matrix(*pair, n_classes) for pair in pairs), SCORED[name]))


def stroked(part: Part, share: float = 0.01) -> Part:
    """Only the labels under wandering strokes one pixel wide, which take the classes in turn.

    A stroke starts anywhere in its class, and turns away where it would leave it.
    """
    random, masks = np.random.default_rng(0), []
    for mask in part.masks:
        kept, inside = np.full_like(mask, -1), np.pad(mask, 1, constant_values=-1)
        places = cycle([np.argwhere(mask == label) for label in np.unique(mask[mask >= 0])])
        while np.mean(kept >= 0) < share:
            point, angle = random.choice(next(places)).astype(float), random.uniform(0, 2 * np.pi)
            label = mask[*point.astype(int)]
            for _ in range(_STROKE_STEPS):
                ahead = point + np.array([np.sin(angle), np.cos(angle)])
                if inside[*np.rint(ahead + 1).astype(int)] == label:
                    point, angle = ahead, angle + random.normal(0, 0.1)
                    kept[*np.rint(point).astype(int)] = label
                else:
                    angle += random.normal(0, 1)
        masks.append(kept)
    return part._replace(masks=masks)


def cropped(part: Part, side: int) -> Part:
    """Every image cut into squares."""

    def squares(arrays: list[np.ndarray]) -> list[np.ndarray]:
        return [
            array[row * side :, column * side :][:side, :side]
            for array in arrays
            for row, column in np.ndindex(array.shape[0] // side, array.shape[1] // side)
        ]

    return Part(squares(part.images), squares(part.masks))


def _cracks(part: str) -> Part:
    """Simulated: dark wandering lines, over 2% of pieces of scikit-image's gravel, grass, brick and moon."""
    random, images, masks = np.random.default_rng(part == "test"), [], []
    for ground in (skimage.data.gravel(), skimage.data.grass(), skimage.data.brick(), skimage.data.moon()):
        for image in np.split(np.split(ground, 2)[part == "test"], 2, axis=1):
            mask = np.zeros(image.shape, np.uint8)
            while mask.mean() < 0.02:
                angles = random.uniform(0, 2 * np.pi) + random.normal(0, 0.2, 20).cumsum()
                path = random.uniform(0, 256, 2) + 5 * np.c_[np.cos(angles), np.sin(angles)].cumsum(axis=0)
                cv2.polylines(mask, [path.astype(np.int32)], False, 1, 2)
            shade = 1 - 0.6 * cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.7)
            images.append(random.normal(image * shade, 4).clip(0, 255).astype(np.uint8)[..., None])
            masks.append(mask.astype(np.int8))
    return Part(images, masks)


def _mosaics(data: Path, part: str) -> Part:
    """Simulated: eight pictures of random cells, each filled with one of five Brodatz textures."""
    random, images, masks = np.random.default_rng(part == "test"), [], []
    textures = [skimage.io.imread(path).squeeze() for path in sorted(data.glob("brodatz/*.gif"))[::23]]
    halves = [np.split(texture, 2)[part == "test"] for texture in textures]
    for _ in range(8):
        seeds = KDTree(random.uniform(0, 256, (10, 2)))
        mask = seeds.query(np.moveaxis(np.indices((256, 256)), 0, -1))[1] % len(halves)
        pieces = [half[random.integers(64) :, random.integers(384) :][:256, :256] for half in halves]
        images.append(np.choose(mask, [np.atleast_3d(piece)[..., 0] for piece in pieces])[..., None])
        masks.append(mask.astype(np.int8))
    return Part(images, masks)
