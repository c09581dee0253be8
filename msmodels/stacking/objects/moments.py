"""Each object's means, variances and extremes, gathered a strip of the image at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from msmodels.scale_space.boxes import Box, strips, whole
from msmodels.stacking.tiling.storage import release
from msmodels.threads import thread_map

_STRIP_PIXELS = 2**19

Values = Callable[[Box, np.ndarray], np.ndarray]
"""For a box and a mask of some of its pixels, their values: (quantities, pixels)."""


@dataclass(frozen=True)
class Moments:
    """The last axis has an entry for each of ``ids``. The first three quantities are plane, row and column.

    ``scatter`` holds the sums of products of deviations from the ``means``, for each of the `_pairs`.
    """

    ids: np.ndarray
    pixels: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, objects: np.ndarray, values: Values) -> "Moments":
        """For a numbered image (planes, rows, columns), in rising order of the numbers."""

        def in_strip(strip: Box) -> Moments:
            inside = objects[strip] > 0
            places = [place + side.start for place, side in zip(np.nonzero(inside), strip, strict=True)]
            ids, own = objects[strip][inside], np.vstack([places, values(strip, inside)], dtype=float)
            release(objects)
            order = np.argsort(ids, kind="stable")
            own = own.take(order, axis=1)
            return _pooled(ids[order], np.ones(len(ids), int), own, own, own)

        parts = thread_map(in_strip, strips(whole(objects.shape), _STRIP_PIXELS))
        joined = [np.concatenate([getattr(part, each.name) for part in parts], -1) for each in fields(cls)]
        order = np.argsort(joined[0], kind="stable")
        ids, pixels, means, scatter, lows, highs = (array.take(order, axis=-1) for array in joined)
        return _pooled(ids, pixels, means, lows, highs, scatter)

    @property
    def variances(self) -> np.ndarray:
        """(quantities, objects)."""
        return self.scatter[3:] / self.pixels

    @property
    def covariances(self) -> np.ndarray:
        """Of the pixels' places, (objects, 3, 3)."""
        return np.moveaxis(self.scatter[[[3, 0, 1], [0, 4, 2], [1, 2, 5]]] / self.pixels, -1, 0)


def _pairs(quantities: int) -> Sequence[tuple[int, int]]:
    return [(0, 1), (0, 2), (1, 2), *((number, number) for number in range(quantities))]


def _pooled(
    ids: np.ndarray,
    pixels: np.ndarray,
    means: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    scatter: np.ndarray | None = None,
) -> Moments:
    """The moments of whole objects from those of their parts, which are sorted by id."""
    starts = np.flatnonzero(np.diff(ids, prepend=0))

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts, axis=-1)

    centres = total(means * pixels) / total(pixels)
    deviations = means - centres.repeat(np.diff(starts, append=len(ids)), axis=1)
    between = np.array([total(deviations[a] * deviations[b] * pixels) for a, b in _pairs(len(means))])
    return Moments(
        ids[starts],
        total(pixels),
        centres,
        between if scatter is None else between + total(scatter),
        np.minimum.reduceat(lows, starts, axis=1),
        np.maximum.reduceat(highs, starts, axis=1),
    )
