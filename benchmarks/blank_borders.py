"""How a blank border or corner changes a segmenter's IoU: ``python -m benchmarks.blank_borders DATA/dsb``."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from msmodels import MSSLSegmenter
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

Damage = Callable[[np.ndarray, int], np.ndarray]
"""An image or a mask, with the given value wherever the image has become blank."""


def border(width: int) -> Damage:
    return lambda array, value: np.pad(array, width, constant_values=value)


def corners(is_blank: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Damage:
    def damage(array: np.ndarray, value: int) -> np.ndarray:
        down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in array.shape), indexing="ij")
        return np.where(is_blank(down, across), array.dtype.type(value), array)

    return damage


DAMAGES = {
    "none": border(0),
    "border of 1 px": border(1),
    "border of 40 px": border(40),
    "missing tile": corners(lambda down, across: (down < -1 / 3) & (across < -1 / 3)),
    "turned": corners(lambda down, across: np.maximum(abs(down + across / 5), abs(across - down / 5)) > 1.02),
    "round field": corners(lambda down, across: np.hypot(down, across) > 1.05),
}


def read(folder: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    reading = MaskReading(classes=("background=0", "object=rest"))
    dataset = read_dataset(list_masked(folder / "images", folder / "masks", reading), reading)
    return [image[..., 0] for image in dataset.images], dataset.masks


def main(folder: Path) -> None:
    model, (images, masks) = MSSLSegmenter().fit(*read(folder / "train")), read(folder / "test")
    spec = model.input_
    print("Test images: IoU with the blank part learned as pixels, and with it left out")
    for name, damage in DAMAGES.items():
        scores = []
        for skips_blank in (False, True):
            model.input_ = replace(spec, skips_blank=skips_blank)
            scores.append(model.score([damage(own, 0) for own in images], [damage(own, -1) for own in masks]))
        print(f"{name:16} {scores[0]:.3f} {scores[1]:.3f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
