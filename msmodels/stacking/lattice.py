"""The lattice: a pixel's features are the values of 8-bit planes at fixed offsets from it.

Planes are stored once, however many offsets read them, and a table of features exists only for the few
pixels and the few features that are being classified.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np

from msmodels.compiled import kernel
from msmodels.scale_space.boxes import Box, Padding, extent, within


@cache
def lattice(distance: int, radius: int, depth_spacing: float | None) -> np.ndarray:
    """(2 radius + 1)ᵈ offsets (plane, row, column), ``distance`` pixels apart."""
    steps = np.arange(-radius, radius + 1)
    depths = [0] if depth_spacing is None else steps * max(1, round(distance / depth_spacing))
    return np.array(list(product(depths, steps * distance, steps * distance)))


@dataclass(frozen=True)
class Layer:
    """uint8 ``planes`` (count, *extent(box)), each of which gives one feature for each of the ``offsets``.

    ``box`` covers all of the image that the offsets can reach, so whatever lies outside it is padding.
    """

    planes: np.ndarray
    box: Box
    offsets: np.ndarray = field(default_factory=lambda: np.zeros((1, 3), int))
    padding: Padding = "edge"

    def __len__(self) -> int:
        return len(self.planes) * len(self.offsets)


def sample_table(layers: Sequence[Layer], points: np.ndarray) -> np.ndarray:
    """Every feature at ``points`` (3, samples), as (features, samples): by layer, then offset, then plane."""
    table = np.empty((sum(map(len, layers)), points.shape[1]), np.uint8)
    first = 0
    for layer in layers:
        origin = [side.start for side in layer.box]
        rows = table[first : first + len(layer)]
        _read_points(_readable(layer.planes), layer.offsets - origin, points, layer.padding == "zero", rows)
        first += len(layer)
    return table


class Lookup:
    """Reads some of the layers' features, given by their rising numbers, for whole boxes of pixels."""

    def __init__(self, layers: Sequence[Layer], features: np.ndarray) -> None:
        firsts = np.cumsum([0, *map(len, layers)])
        if features[-1] >= firsts[-1]:
            raise ValueError(f"The model uses feature {features[-1]}, but there are only {firsts[-1]}.")
        bounds = np.searchsorted(features, firsts)
        self._count = len(features)
        self._readings = []
        for layer, first, start, stop in zip(layers, firsts, bounds, bounds[1:], strict=False):
            if start < stop:
                offsets, planes = np.divmod(features[start:stop] - first, len(layer.planes))
                taps = np.column_stack([planes, layer.offsets[offsets]])
                self._readings.append((layer, _readable(layer.planes), taps, slice(start, stop)))

    def table(self, box: Box) -> np.ndarray:
        """(features, pixels), with the pixels of ``box`` in row-major order."""
        table = np.empty((self._count, math.prod(extent(box))), np.uint8)
        for layer, planes, taps, rows in self._readings:
            corner = tuple(side.start for side in within(box, layer.box))
            _read_box(planes, taps, corner, extent(box), layer.padding == "zero", table[rows])
        return table


def _readable(planes: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, like planes from the cache, so that each kernel is compiled once."""
    planes = np.ascontiguousarray(planes).view()
    planes.flags.writeable = False
    return planes


@kernel
def _read_points(
    planes: np.ndarray, offsets: np.ndarray, points: np.ndarray, zero: bool, table: np.ndarray
) -> None:
    count, depth, height, width = planes.shape
    flat = planes.reshape(count, depth * height * width)
    positions, kept = np.empty(points.shape[1], np.uint64), np.empty(points.shape[1], np.uint8)
    for o in range(len(offsets)):
        for i in range(len(positions)):
            z, y, x = points[0, i] + offsets[o, 0], points[1, i] + offsets[o, 1], points[2, i] + offsets[o, 2]
            cz, cy, cx = min(max(z, 0), depth - 1), min(max(y, 0), height - 1), min(max(x, 0), width - 1)
            positions[i] = (cz * height + cy) * width + cx
            kept[i] = not zero or (cz == z and cy == y and cx == x)
        for plane in range(count):
            source, row = flat[plane], table[o * count + plane]
            for i in range(len(positions)):
                row[i] = source[positions[i]] * kept[i]


@kernel
def _read_box(
    planes: np.ndarray,
    taps: np.ndarray,
    corner: tuple[int, ...],
    size: tuple[int, ...],
    zero: bool,
    table: np.ndarray,
) -> None:
    _, depth, height, width = planes.shape
    for tap in range(len(taps)):
        x = corner[2] + taps[tap, 3]
        left = min(max(-x, 0), size[2])
        right = max(min(width - x, size[2]), left)
        for line in range(size[0] * size[1]):
            z, y = corner[0] + taps[tap, 1] + line // size[1], corner[1] + taps[tap, 2] + line % size[1]
            cz, cy = min(max(z, 0), depth - 1), min(max(y, 0), height - 1)
            source, row = planes[taps[tap, 0], cz, cy], table[tap, line * size[2] : (line + 1) * size[2]]
            if zero and (cz != z or cy != y):
                row[:] = 0
                continue
            row[:left] = 0 if zero else source[0]
            row[right:] = 0 if zero else source[width - 1]
            inside, target = source[x + left :], row[left:right]
            for i in range(len(target)):
                target[i] = inside[i]
