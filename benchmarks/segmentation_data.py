"""The segmentation data sets, read as the command line would read them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

READINGS = {
    "flowers": MaskReading(classes=("background=2,3,4", "flower=1")),
    "camvid": MaskReading(ignore=("11",)),
    "hela": MaskReading(classes=("background=0", "nucleus=rest")),
}
SCORED = {"horses-150": 1, "flowers": 1, "membranes": 0, "hela": 1, "camvid": None, "vnc-3d": None}
"""The class whose overlap counts, or ``None`` for the mean over all."""


class Part(NamedTuple):
    """Images (..., channels), and masks of class numbers in which −1 is unlabelled."""

    images: list[np.ndarray]
    masks: list[np.ndarray]
    spacing: tuple[float, ...] | None = None


@cache
def load(data: Path, name: str, part: str) -> Part:
    """``part`` is "train", "test" or "test-mixed". Of hela's four images, the last is the test part."""
    reading, root = READINGS.get(name, MaskReading()), data / name
    folders = (
        (root / "img", root / "gt") if name == "hela" else (root / part / "images", root / part / "masks")
    )
    entries = list_masked(*folders, reading)
    if name == "hela":
        entries = entries[:-1] if part == "train" else entries[-1:]
    found = read_dataset(entries, reading)
    return Part(found.images, [np.asarray(mask) for mask in found.masks], found.samples[0].spacing)
