"""Values for pixels that have none, so that they do not disturb their neighbours."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from msmodels.imaging.large.lazy import Region

# The side of a block and of its margin, by the number of axes.
_BLOCKS = {2: (256, 32), 3: (64, 8)}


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


def read_for_filling(region: Region, grid: Sequence[int]) -> Region:
    """The part of an image on which `fill` gives ``region`` the values that it has in the whole image.

    Only pixels that lie more than a block's margin from any valid one may differ.
    """
    side, margin = _BLOCKS[len(grid)]
    reach = side + margin
    return tuple(
        slice(max(0, (own.start - reach) // side * side), min(length, own.stop + reach))
        for own, length in zip(region, grid, strict=True)
    )


def _nearest_valid(missing: np.ndarray) -> np.ndarray:
    """The index of the nearest False to each element, (axes, *shape)."""
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(missing, return_distances=False, return_indices=True)
