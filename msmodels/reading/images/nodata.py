"""Pixels that a file declares to be missing."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from msmodels.imaging.pixels import mapped
from msmodels.scale_space.boxes import Box, grow

_TEXT_PRECISION = 2e-6
# The side of a block and of its margin, by the number of axes.
_BLOCKS = {2: (256, 32), 3: (64, 8)}


def missing_pixels(values: np.ndarray, nodata: float, *, colour: bool) -> np.ndarray | None:
    """Where a channel holds ``nodata`` or NaN, or None if none does.

    A ``colour`` of whole numbers is missing only if all its channels are: pure red has two zeros.
    """

    def is_missing(part: np.ndarray) -> np.ndarray:
        if part.dtype.kind != "f":
            return (part == nodata).all(axis=-1) if colour else (part == nodata).any(axis=-1)
        # The file gives the value as text, often rounded to six digits, as in -3.40282e+38.
        with np.errstate(over="ignore", invalid="ignore"):
            found = np.isclose(part, np.float64(nodata), rtol=_TEXT_PRECISION, atol=0)
        return (found | np.isnan(part)).any(axis=-1)

    missing = mapped(is_missing, values, bool, values.shape[:-1])
    return missing if missing.any() else None


def fill(values: np.ndarray, missing: np.ndarray) -> None:
    """Give each missing pixel the value of the nearest valid one, in place, so that filters see no edge.

    It works block by block to bound memory. A block far from valid pixels gets one value from the nearest
    block that is not, and an image without valid pixels becomes 0.
    """
    side, margin = _BLOCKS[missing.ndim]
    empty = np.zeros([math.ceil(length / side) for length in missing.shape], bool)

    def block(index: tuple[int, ...], margin: int = 0) -> tuple[slice, ...]:
        return tuple(slice(max(0, at * side - margin), (at + 1) * side + margin) for at in index)

    for index in product(*map(range, empty.shape)):
        inner, outer = block(index), block(index, margin)
        empty[index] = missing[outer].all()
        if missing[inner].any() and not empty[index]:
            within = tuple(
                slice(i.start - o.start, i.stop - o.start) for i, o in zip(inner, outer, strict=True)
            )
            values[inner] = values[outer][tuple(axis[within] for axis in _nearest_valid(missing[outer]))]
    if empty.all():
        values[...] = 0
    elif empty.any():
        nearest = np.moveaxis(_nearest_valid(empty), 0, -1)
        for index in map(tuple, np.argwhere(empty)):
            values[block(index)] = values[tuple(nearest[index] * side)]


def read_for_filling(region: Box, grid: Sequence[int]) -> Box:
    """The part of an image on which `fill` gives ``region`` the values that it has in the whole image.

    Only pixels that lie more than a block's margin from any valid one may differ.
    """
    side, margin = _BLOCKS[len(grid)]
    return grow(region, (side + margin,) * len(grid), tuple(grid), (side,) * len(grid))


def _nearest_valid(missing: np.ndarray) -> np.ndarray:
    """The index of the nearest False to each element, (axes, *shape)."""
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(missing, return_distances=False, return_indices=True)
