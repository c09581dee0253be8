"""The lattice: a pixel's features are the values of 8-bit planes at fixed offsets from it.

Planes are stored once, however many offsets read them, and a table of features exists only for the few
pixels and the few features that are being classified.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, product

import numpy as np

from msmodels.compiled import kernel
from msmodels.scale_space.boxes import Box, Padding, extent, slabs, within

_SLAB_PIXELS = 2**17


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
    offsets: np.ndarray = field(default_factory=lambda: lattice(0, 0, None))
    padding: Padding = "edge"

    def __len__(self) -> int:
        return len(self.planes) * len(self.offsets)


def planewise_layer(describe: Callable[[Box], Iterable[np.ndarray]], box: Box) -> Layer:
    """All that a function makes within each plane. A few planes at a time stay in the caches."""
    planes = None
    for slab in slabs(box, _SLAB_PIXELS):
        parts = list(describe(slab))
        if planes is None:
            planes = np.empty((sum(map(len, parts)), *extent(box)), np.uint8)
        np.concatenate(parts, out=planes[:, *within(slab, box)])
    assert planes is not None
    return Layer(planes, box)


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
        firsts = list(accumulate(map(len, layers), initial=0))
        if features[-1] >= firsts[-1]:
            raise ValueError(f"The model uses feature {features[-1]}, but there are only {firsts[-1]}.")
        bounds = features.searchsorted(firsts).tolist()
        self._features = features
        self._readings = [
            (layer, _readable(layer.planes), first, slice(start, stop))
            for layer, first, start, stop in zip(layers, firsts, bounds, bounds[1:], strict=False)
            if start < stop
        ]

    def table(self, box: Box) -> np.ndarray:
        """(features, pixels), with the pixels of ``box`` in row-major order."""
        size, (z, y, x) = extent(box), box
        table = np.empty((len(self._features), math.prod(size)), np.uint8)
        for layer, planes, first, rows in self._readings:
            corner = z.start - layer.box[0].start, y.start - layer.box[1].start, x.start - layer.box[2].start
            features = self._features[rows] - first
            _read_box(planes, layer.offsets, features, corner, size, layer.padding == "zero", table[rows])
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
    offsets: np.ndarray,
    features: np.ndarray,
    corner: tuple[int, ...],
    size: tuple[int, ...],
    zero: bool,
    table: np.ndarray,
) -> None:
    count, depth, height, width = planes.shape
    for tap in range(len(features)):
        offset, plane = offsets[features[tap] // count], planes[features[tap] % count]
        x = corner[2] + offset[2]
        left = min(max(-x, 0), size[2])
        right = max(min(width - x, size[2]), left)
        for line in range(size[0] * size[1]):
            z, y = corner[0] + offset[0] + line // size[1], corner[1] + offset[1] + line % size[1]
            cz, cy = min(max(z, 0), depth - 1), min(max(y, 0), height - 1)
            source, row = plane[cz, cy], table[tap, line * size[2] : (line + 1) * size[2]]
            if zero and (cz != z or cy != y):
                row[:] = 0
                continue
            row[:left] = 0 if zero else source[0]
            row[right:] = 0 if zero else source[width - 1]
            inside, target = source[x + left :], row[left:right]
            for i in range(len(target)):
                target[i] = inside[i]
