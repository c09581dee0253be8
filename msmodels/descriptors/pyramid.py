"""An image at magnifications half an octave apart, on which one operator sees every scale alike."""

import math
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, grey

STEP = math.sqrt(2)

_FAINTEST_CONTRAST = 1e-3


@dataclass(frozen=True)
class PyramidDescriptor(Descriptor):
    """Applies `describe_level` to each level of one plane, standardised so that exposure drops out."""

    levels: int = 6

    shiftable: ClassVar[bool] = True

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(round(STEP**level, 3) for level in range(self.levels))

    @property
    def prior(self) -> np.ndarray:
        """Each level has half the pixels of the last, and noisier statistics."""
        shares = 0.6 ** np.arange(self.levels)
        return shares / shares.sum()

    def describe(self, image: np.ndarray) -> np.ndarray:
        levels = pyramid(standardised(self.plane(image)), self.levels)
        return np.array([self.describe_level(level) for level in levels], np.float16)

    def plane(self, image: np.ndarray) -> np.ndarray:
        return grey(image)

    def describe_level(self, level: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def standardised(plane: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1. A flat plane stays flat."""
    mean, deviation = cv2.meanStdDev(plane)
    centred = plane - np.float32(mean.item())
    centred /= np.float32(max(deviation.item(), _FAINTEST_CONTRAST))
    return centred


def pyramid(plane: np.ndarray, count: int) -> list[np.ndarray]:
    """``count`` levels, each `STEP` times smaller than the last and blurred by 0.7 of its own pixels."""
    levels = [cv2.GaussianBlur(plane, (3, 3), 0.5)]
    for index in range(1, count):
        # Halving keeps to the pixel grid, so only the second level is interpolated.
        source, factor, taps, sigma = (levels[0], STEP, 5, 0.6) if index == 1 else (levels[-2], 2, 7, 1.1)
        size = [max(1, round(side / factor)) for side in source.shape[::-1]]
        levels.append(cv2.resize(cv2.GaussianBlur(source, (taps, taps), sigma), size))
    return levels


def mirrored(level: np.ndarray, margin: int) -> np.ndarray:
    return cv2.copyMakeBorder(level, margin, margin, margin, margin, cv2.BORDER_REFLECT)


def row_step(level: np.ndarray) -> int:
    """Neighbouring rows say much the same, so statistics of a large level read every second one."""
    return 2 if level.size > 2**14 else 1
