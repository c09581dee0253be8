"""The segmentation data sets, read as the command line would read them."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.io
from scipy.spatial import KDTree

from msmodels.evaluation.segmentation import confusion_matrix, overlap
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

READINGS = {
    "flowers": MaskReading(classes=("background=2,3,4", "flower=1")),
    "camvid": MaskReading(ignore=("11",)),
} | dict.fromkeys(("hela", "dsb", "monuseg"), MaskReading(classes=("background=0", "nucleus=rest")))
SCORED = {
    "horses-150": 1,
    "flowers": 1,
    "membranes": 0,
    "hela": 1,
    "cracks": 1,
    "oxide": 1,
    "magnetic": 1,
    "dsb": 1,
    "monuseg": 1,
    "superalloy": None,
    "blood": None,
    "mosaics": None,
    "camvid": None,
    "vnc-3d": None,
}
"""The class whose overlap counts, or ``None`` for the mean over all."""

SETS = (
    "horses-150",
    "flowers",
    "camvid",
    "membranes",
    "cracks",
    "oxide",
    "magnetic",
    "dsb",
    "superalloy",
    "blood",
    "monuseg",
)
UPRIGHT = ("horses-150", "camvid", "oxide")
"""Where the peers are not shown turned crops."""

TRAINING_PIXELS = 60_000
"""How many labelled pixels each peer learns from."""

_STROKE_STEPS = 60
_CORRECTED_SHARE = 0.001


class Part(NamedTuple):
    """Images (..., channels), and masks of class numbers in which −1 is unlabelled."""

    images: list[np.ndarray]
    masks: list[np.ndarray]
    spacing: tuple[float, ...] | None = None


@cache
def load(data: Path, name: str, part: str) -> Part:
    """``part`` is "train", "test" or "test-mixed". Of hela's four images, the last is the test part."""
    if name == "mosaics":
        return _mosaics(data, part)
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
    """Only the labels under strokes, which take the classes in turn and start anywhere in their class."""
    random, masks = np.random.default_rng(0), []
    for mask in part.masks:
        kept = np.full_like(mask, -1)
        places = cycle([np.argwhere(mask == label) for label in np.unique(mask[mask >= 0])])
        while np.mean(kept >= 0) < share:
            painted = stroke(mask, random.choice(next(places)), random)
            kept[painted] = mask[painted]
        masks.append(kept)
    return part._replace(masks=masks)


def stroke(mask: np.ndarray, start: Sequence[int], random: np.random.Generator) -> np.ndarray:
    """The pixels of a wandering line, which turns away where it would leave the class of its ``start``."""
    painted, inside = np.zeros(mask.shape, bool), np.pad(mask == mask[*start], 1)
    point, angle = np.array(start, float), random.uniform(0, 2 * np.pi)
    for _ in range(_STROKE_STEPS):
        ahead = point + np.array([np.sin(angle), np.cos(angle)])
        if inside[*np.rint(ahead + 1).astype(int)]:
            point, angle = ahead, angle + random.normal(0, 0.1)
            painted[*np.rint(point).astype(int)] = True
        else:
            angle += random.normal(0, 1)
    return painted


def corrected(strokes: Part, truth: Part, predicted: Sequence[np.ndarray]) -> Part:
    """The strokes, and more within a model's mistakes, over a thousandth of each image at most."""
    masks = []
    for painted, mask, found in zip(strokes.masks, truth.masks, predicted, strict=True):
        mistakes = np.where((found != mask) & (painted < 0), mask, -1)
        share = min(_CORRECTED_SHARE, np.mean(mistakes >= 0) / 4)
        masks.append(np.maximum(painted, stroked(Part([], [mistakes]), share).masks[0]))
    return strokes._replace(masks=masks)


def turned(part: Part) -> Part:
    """Flat images after a quarter turn."""
    return Part(*([np.rot90(array) for array in arrays] for arrays in part[:2]))


def resized(part: Part) -> Part:
    """Each image at 0.5 to 2 times its size, between unlabelled margins that hide the proportions."""
    random, images, masks = np.random.default_rng(1), [], []
    for image, mask in zip(part.images, part.masks, strict=True):
        factor = 2 ** random.uniform(-1, 1)
        size = [round(side * factor) for side in mask.shape[::-1]]
        margins = [(0, 0), (size[1] // 4,) * 2]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)
        images.append(np.pad(np.atleast_3d(image), [*margins, (0, 0)], "edge"))
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
        masks.append(np.pad(mask, margins, constant_values=-1))
    return Part(images, masks)


def cropped(part: Part, side: int) -> Part:
    """Every image cut into squares."""

    def squares(arrays: list[np.ndarray]) -> list[np.ndarray]:
        return [
            array[row * side :, column * side :][:side, :side]
            for array in arrays
            for row, column in np.ndindex(array.shape[0] // side, array.shape[1] // side)
        ]

    return Part(squares(part.images), squares(part.masks))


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
