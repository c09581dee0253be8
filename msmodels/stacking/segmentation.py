"""The result of segmenting one image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from msmodels.scale_space.boxes import strips, whole
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.tiling.storage import allocate, release

_STRIP_PIXELS = 2**18


@dataclass(frozen=True)
class Segmentation:
    """The result of segmenting one image.

    Each map has the image's shape, is computed when first asked for, and lies on disk if it is large.

    Attributes
    ----------
    maps : array
        The likelihoods as the stages pass them on.
    classes : array
        The segmenter's classes.
    shape : tuple
        The image's shape, without its channels.
    shifts : tuple of float
        The shifts that were applied.
    """

    maps: np.ndarray
    classes: np.ndarray
    shape: tuple[int, ...]
    shifts: tuple[float, ...]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each pixel's position in ``classes``, as uint8."""
        return self._derive(most_likely, np.uint8)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each pixel's class. From an `InstanceSegmenter`, the number of its object."""
        return self._derive(lambda maps: self.classes[most_likely(maps)], self.classes.dtype)

    @cached_property
    def likelihoods(self) -> np.ndarray:
        """Float32, with the classes last. The paper's do not sum to one, nor does a maximum over shifts."""
        return self._derive(lambda maps: np.moveaxis(maps / np.float32(CERTAIN), 0, -1), np.float32, True)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Float32 with the classes last, summing to one. They include the thresholds, so the largest wins."""
        return self._derive(lambda maps: np.moveaxis(shares(maps), 0, -1), np.float32, True)

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """One minus the gap between the two largest probabilities, as float32: 0 is sure and 1 is a tie."""
        return self._derive(lambda maps: uncertainty_of(shares(maps)), np.float32)

    def _derive(
        self, function: Callable[[np.ndarray], np.ndarray], dtype: DTypeLike, by_class: bool = False
    ) -> np.ndarray:
        classes = (len(self.classes),) if by_class else ()
        result = allocate((*self.maps.shape[1:], *classes), dtype)
        for strip in strips(whole(self.maps.shape[1:]), _STRIP_PIXELS):
            result[strip] = function(self.maps[:, *strip])
            release(result, self.maps)
        return result.reshape(*self.shape, *classes)


def most_likely(maps: np.ndarray) -> np.ndarray:
    """``maps.argmax(axis=0)`` as uint8, several times faster than NumPy finds it along a first axis."""
    numbers, best = np.zeros(maps.shape[1:], np.uint8), maps[0]
    for number, values in enumerate(maps[1:], 1):
        np.maximum(numbers, (values > best) * np.uint8(number), out=numbers)
        best = np.maximum(best, values)
    return numbers


def shares(maps: np.ndarray) -> np.ndarray:
    """Likelihood maps (classes, ...) scaled to a sum of one."""
    values = maps.astype(np.float32)
    return values / values.sum(axis=0)


def uncertainty_of(probabilities: np.ndarray) -> np.ndarray:
    """One minus the gap between the two largest of (classes, ...)."""
    best, second = probabilities[0], np.zeros_like(probabilities[0])
    for values in probabilities[1:]:
        best, second = np.maximum(best, values), np.maximum(second, np.minimum(best, values))
    return 1 - best + second
