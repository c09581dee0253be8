"""Rectangular parts of an image. Axes are always (plane, row, column); a flat image has one plane."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

Box = tuple[slice, ...]
Shape = tuple[int, ...]
Padding = Literal["edge", "zero"]


def whole(shape: Shape) -> Box:
    return tuple(slice(0, size) for size in shape)


def extent(box: Box) -> Shape:
    return tuple(side.stop - side.start for side in box)


def part_in(array: np.ndarray, box: Box, channels: bool = False) -> np.ndarray:
    """The part of a volume or of a flat array, with an axis of planes. It may end in one of ``channels``."""
    return array[box] if array.ndim - channels == 3 else array[box[1:]][None]


def grow(box: Box, margins: Shape, shape: Shape, align: Shape = (1, 1, 1)) -> Box:
    """``box`` with a margin on every side, as far as the image goes, starting on multiples of ``align``."""
    return tuple(
        slice(max(0, side.start - margin) // step * step, min(size, side.stop + margin))
        for side, margin, size, step in zip(box, margins, shape, align, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    """Where ``box`` lies in an array that holds just ``outer``."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def intersection(box: Box, other: Box) -> Box | None:
    shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, other, strict=True))
    return shared if min(extent(shared)) > 0 else None


def strips(box: Box, pixels: int) -> list[Box]:
    """``box`` cut into runs of whole rows, of about so many pixels each."""
    planes, rows, columns = box
    height = max(1, pixels // (columns.stop - columns.start))
    depth = max(1, height // (rows.stop - rows.start))
    return list(product(_cut(planes, depth), _cut(rows, height), [columns]))


def slabs(box: Box, pixels: int) -> list[Box]:
    """``box`` cut into runs of whole planes, of about so many pixels each."""
    return [(planes, *box[1:]) for planes in _cut(box[0], max(1, pixels // math.prod(extent(box)[1:])))]


def tiles(shape: Shape, max_pixels: int) -> list[Box]:
    """Boxes of at most ``max_pixels`` that cover the image, as near to cubes as they can be."""
    counts, sides = np.ones(3, int), np.array(shape)
    while sides.prod() > max_pixels:
        counts[sides.argmax()] += 1
        sides = -(-np.array(shape) // counts)
    return _grid(shape, counts)


def overlapping_least(shape: Shape, max_pixels: int, margins: tuple[float, ...]) -> list[Box]:
    """Tiles that together are smallest once each has grown by ``margins``, which only a cut makes it do."""
    if math.prod(shape) <= max_pixels:
        return [whole(shape)]
    most = 2 * math.ceil(math.prod(shape) / max_pixels)
    counts = np.indices([min(size, most) for size in shape[:2]]).reshape(2, -1) + 1
    sides = -(-np.array(shape[:2])[:, None] // counts)
    widths = max_pixels // sides.prod(axis=0)
    counts = np.vstack([counts, -(-shape[2] // widths.clip(1))])
    grown = (shape + 2 * (counts.T - 1) * margins).prod(axis=1)
    best = counts[:, np.where(widths > 0, grown, np.inf).argmin()]
    return _grid(shape, best)


@dataclass(frozen=True)
class Window:
    """Copies maps to a box of this ``shape`` that may run past their edges: ``taken`` goes to ``placed``."""

    shape: Shape
    taken: Box
    placed: Box

    @classmethod
    def of(cls, box: Box, held: Box) -> "Window":
        """For maps that hold just the part ``held``, which overlaps the ``box``."""
        inside = intersection(box, held)
        assert inside
        return cls(extent(box), within(inside, held), within(inside, box))

    def __call__(self, maps: np.ndarray, padding: Padding) -> np.ndarray:
        result = (np.zeros if padding == "zero" else np.empty)((len(maps), *self.shape), np.float32)
        result[:, *self.placed] = maps[:, *self.taken]
        for axis in (3, 2, 1) if padding == "edge" else ():
            side, lines = self.placed[axis - 1], result.swapaxes(0, axis)
            if side.stop - side.start < len(lines):
                lines[: side.start], lines[side.stop :] = lines[side.start], lines[side.stop - 1]
        return result


def _grid(shape: Shape, counts: np.ndarray) -> list[Box]:
    """The image cut into so many equal parts along each axis, or as nearly as it can be."""
    return list(product(*map(_cut, whole(shape), (-(-np.array(shape) // counts)).tolist())))


def _cut(side: slice, length: int) -> list[slice]:
    return [slice(start, min(side.stop, start + length)) for start in range(side.start, side.stop, length)]
