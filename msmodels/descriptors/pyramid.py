"""An image at magnifications half an octave apart, on which one operator sees every scale alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, shared

STEP = math.sqrt(2)
MARGIN = 3
SIGMAS = (1.0, 1.9, 3.7)
"""About how far a level's three planes are blurred, in its own pixels."""

_FAINTEST_CONTRAST = 1e-3


class Level(NamedTuple):
    """One magnification at three blurs, each mirrored for `MARGIN` pixels.

    Neighbouring rows say much the same, so statistics read only every ``step``-th.
    """

    fine: np.ndarray
    middle: np.ndarray
    coarse: np.ndarray
    step: int


@dataclass(frozen=True)
class PyramidDescriptor(Descriptor):
    """Statistics of each level, which `tally` gathers and `embed` turns into vectors."""

    levels: int = 6

    shiftable: ClassVar[bool] = True
    tally_shape: ClassVar[tuple[int, ...]]

    def __post_init__(self) -> None:
        self.check_range("levels", 1, 24)

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(round(STEP**level, 3) for level in range(self.levels))

    @property
    def prior(self) -> np.ndarray:
        """Each level has half the pixels of the last, and noisier statistics."""
        shares = 0.5 ** np.arange(self.levels)
        return shares / shares.sum()

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        tallies = np.zeros((len(images), self.levels, *self.tally_shape))
        for totals, levels in zip(tallies, shared(images, pyramid, self.levels), strict=True):
            for total, level in zip(totals, levels, strict=True):
                self.tally(level, total)
        return self.embed(tallies).astype(np.float16)

    def tally(self, level: Level, total: np.ndarray) -> None:
        raise NotImplementedError

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        """(images, levels, *tally_shape) to (images, levels, length)."""
        raise NotImplementedError


def standardised(plane: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1, so that exposure drops out. A flat plane stays flat."""
    mean, deviation = cv2.meanStdDev(plane)
    centred = plane - np.float32(mean.item())
    centred /= np.float32(max(deviation.item(), _FAINTEST_CONTRAST))
    return centred


def pyramid(image: np.ndarray, count: int) -> list[Level]:
    """``count`` levels, each `STEP` times smaller than the last, and all as sharp in their own pixels.

    It takes each pixel's brightest channel, which keeps what only one channel shows and ignores a tint.
    """
    brightest = reduce(np.maximum, image.transpose(2, 0, 1))
    planes = [cv2.GaussianBlur(standardised(brightest), (5, 5), 0.65)]
    for index in range(1, count):
        # Halving keeps to the pixel grid, so only the second level is interpolated.
        source, factor, taps, sigma = (planes[0], STEP, 3, 0.52) if index == 1 else (planes[-2], 2, 5, 1.02)
        size = [max(1, round(side / factor)) for side in source.shape[::-1]]
        planes.append(cv2.resize(cv2.GaussianBlur(source, (taps, taps), sigma), size))
    return [_level(plane) for plane in planes]


def _level(plane: np.ndarray) -> Level:
    fine = cv2.copyMakeBorder(plane, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REFLECT)
    middle = cv2.GaussianBlur(fine, (11, 11), 1.6)
    step = 1 + (plane.size > 2**14) + (plane.size > 2**17)
    return Level(fine, middle, cv2.GaussianBlur(middle, (19, 19), 3.2), step)
