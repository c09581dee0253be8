"""The classification data sets, read as the command line would read them, and their splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from msmodels.reading.datasets import read_dataset
from msmodels.reading.idx import read_idx
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading

PER_CLASS = {"brodatz": (3, 6), "mpeg7": (10, 10), "mnist": (100, 300), "pictures": (5, 25)}
"""Training and test images a class, where the split is random."""

REPEATS = 5

_PICTURES = "astronaut brick cell chelsea coffee coins grass gravel immunohistochemistry moon retina"
_SIDE = 128


@dataclass(frozen=True)
class Labelled:
    images: list[np.ndarray]
    labels: np.ndarray

    def __getitem__(self, rows: Any) -> "Labelled":
        return Labelled([self.images[row] for row in np.arange(len(self.images))[rows]], self.labels[rows])

    def rescaled(self, factor: float) -> "Labelled":
        return Labelled([_rescaled(image, factor) for image in self.images], self.labels)

    def turned(self) -> "Labelled":
        return Labelled([np.rot90(image) for image in self.images], self.labels)


@cache
def load(data: Path, name: str) -> Labelled:
    """``name`` is a folder of ``data``, "mnist/test", or "pictures" for simulated material."""
    if name == "pictures":
        return _varied_crops()
    if name.startswith("mnist"):
        part = data / "mnist" / ("t10k" if name == "mnist/test" else "train")
        images, labels = (
            read_idx(Path(f"{part}-{kind}-ubyte.gz")) for kind in ("images-idx3", "labels-idx1")
        )
        return Labelled(list(images[..., None]), labels)
    reading = LabelReading(tile="3x3" if name == "brodatz" else None)
    samples = read_dataset(list_labelled(data / name, reading), reading).samples
    return Labelled([sample.pixels for sample in samples], np.array([sample.label for sample in samples]))


def splits(data: Path, name: str, repeats: int = REPEATS) -> Iterator[tuple[Labelled, Labelled]]:
    """Training and test parts: the given ones, or where there are none ``repeats`` random ones."""
    if name not in PER_CLASS:
        yield load(data, f"{name}/train"), load(data, f"{name}/test")
        return
    whole, (n_train, n_test) = load(data, name), PER_CLASS[name]
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        drawn = np.array(
            [
                random.permutation(np.flatnonzero(whole.labels == label))[: n_train + n_test]
                for label in np.unique(whole.labels)
            ]
        )
        yield whole[drawn[:, :n_train].ravel()], whole[drawn[:, n_train:].ravel()]


def _rescaled(image: np.ndarray, factor: float) -> np.ndarray:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.atleast_3d(cv2.resize(image, None, fx=factor, fy=factor, interpolation=method))


def _varied_crops() -> Labelled:
    """Crops of scikit-image's pictures, each at a magnification and under a light of its own."""
    import skimage.data

    random, ramp = np.random.default_rng(0), np.linspace(-1, 1, _SIDE)[:, None]
    names, images = np.repeat(_PICTURES.split(), sum(PER_CLASS["pictures"])), []
    pictures = {name: getattr(skimage.data, name)() for name in _PICTURES.split()}
    for name in names:
        picture = _rescaled(pictures[name], 2 ** random.uniform(-0.75, 0.75))
        top, left = random.integers(0, np.subtract(picture.shape[:2], _SIDE))
        crop = (picture[top : top + _SIDE, left : left + _SIDE] / 255) ** 2 ** random.uniform(-0.5, 0.5)
        shading = 1 + random.normal(0, 0.12) * ramp[:, None] + random.normal(0, 0.12) * ramp
        light = random.uniform(0.55, 1.15) * shading * random.normal(1, 0.04, crop.shape[2])
        images.append((255 * crop * light).clip(0, 255).round().astype(np.uint8))
    return Labelled(images, names)
