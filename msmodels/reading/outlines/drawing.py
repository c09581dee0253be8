"""Outlines as a mask that is drawn a region at a time. A pixel is inside if its centre is."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.large.lazy import LazyArray, Region
from msmodels.reading.masks.files import same_proportions
from msmodels.reading.outlines.outline import Bitmap, Drawing, Outline, Polygon

_TILE = 2048
_CROSSINGS_AT_ONCE = 2**22


class DrawnMask(LazyArray):
    """Each pixel's entry in ``values``, which has one for each outline, or 0 outside them all.

    ``scale`` is the height and width of a pixel in the outlines' coordinates.
    """

    def __init__(
        self,
        outlines: Sequence[Outline],
        values: Sequence[int],
        grid: tuple[int, ...],
        scale: Sequence[float],
    ) -> None:
        super().__init__(grid, np.min_scalar_type(max(values, default=0)), self._draw)
        self.outlines, self.values, self.scale = outlines, values, np.array(scale, float)
        bounds = np.array([outline.bounds or (0, 0, 0, 0) for outline in outlines]).reshape(-1, 2, 2)
        corners = np.ceil(bounds[..., ::-1] / self.scale - 0.5).astype(np.int64)
        if len(grid) == 3:
            planes = [(0, grid[0]) if own.plane is None else (own.plane, own.plane + 1) for own in outlines]
            corners = np.dstack([np.array(planes, np.int64).reshape(-1, 2), corners])
        self.starts, self.stops = corners[:, 0], corners[:, 1]

    def boxes(self) -> list[Region]:
        """A box around each outline, as far as it lies in the image."""
        starts, stops = np.maximum(self.starts, 0), np.minimum(self.stops, self.shape)
        shown = (starts < stops).all(axis=1)
        return [
            tuple(map(slice, *ends))
            for ends in zip(starts[shown].tolist(), stops[shown].tolist(), strict=True)
        ]

    def tiles(self) -> Iterator[Region]:
        """Regions that do not overlap, outside which nothing is drawn."""
        sides = (1, _TILE, _TILE)[-self.ndim :]
        touched = np.zeros(
            [math.ceil(length / side) for length, side in zip(self.shape, sides, strict=True)], bool
        )
        for box in self.boxes():
            touched[
                *(
                    slice(own.start // side, -(-own.stop // side))
                    for own, side in zip(box, sides, strict=True)
                )
            ] = True
        for starts in np.argwhere(touched) * sides:
            yield tuple(map(slice, starts.tolist(), np.minimum(starts + sides, self.shape).tolist()))

    def counts(self) -> np.ndarray:
        """How many pixels have each value, from 0 up."""
        counts = np.zeros(max(self.values, default=0) + 1, np.int64)
        for tile in self.tiles():
            counts += np.bincount(self[tile].ravel(), minlength=len(counts))
        counts[0] += self.size - counts.sum()
        return counts

    def _draw(self, region: Region) -> np.ndarray:
        first, last = np.array([(side.start, side.stop) for side in region]).T
        mask = np.zeros(last - first, self.dtype)
        starts, stops = np.maximum(self.starts, first), np.minimum(self.stops, last)
        for at in np.flatnonzero((starts < stops).all(axis=1)).tolist():
            outline, start, stop = self.outlines[at], starts[at], stops[at]
            part = mask[*map(slice, start - first, stop - first)]
            for polygon in outline.polygons:
                if rings := [ring[:, ::-1] / self.scale for ring in polygon if len(ring)]:
                    _fill(part, rings, start[-2:], self.values[at])
            if outline.bitmap:
                np.copyto(
                    part, self.values[at], "unsafe", self._sampled(outline.bitmap, start[-2:], stop[-2:])
                )
        return mask

    def _sampled(self, bitmap: Bitmap, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        rows, columns = (
            np.floor((np.arange(first, last) + 0.5) * scale).astype(np.intp) - origin
            for first, last, scale, origin in zip(start, stop, self.scale, bitmap[1:], strict=True)
        )
        return bitmap.pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def drawn_on(
    drawing: Drawing, values: Sequence[int], grid: tuple[int, ...], downsample: int = 1
) -> DrawnMask:
    """The mask for an image that is read at 1 / ``downsample`` of its size, if the drawing fits it."""
    mask = DrawnMask(drawing.outlines, values, grid, _scale(drawing.shape, grid, downsample))
    size = "×".join(map(str, (grid[-1] * downsample, grid[-2] * downsample, *grid[:-2])))
    beyond = ((mask.starts > grid) | (mask.stops < 0)).any(axis=1)
    if len(grid) == 3:
        beyond |= mask.starts[:, 0] == grid[0]
    if beyond.any():
        outline = drawing.outlines[int(beyond.argmax())]
        x, y = (outline.bounds or (0, 0))[:2]
        plane = f" in plane {outline.plane + 1}" if len(grid) == 3 and outline.plane is not None else ""
        raise InputError(
            f"{beyond.sum():,} of {len(beyond):,} outlines lie outside the image, which is {size}; one is at "
            f"x {x:g}, y {y:g}{plane}. Outlines are in pixels of the image at its full resolution."
        )
    if any(own.bounds for own in drawing.outlines) and not any(mask[tile].any() for tile in mask.tiles()):
        raise InputError(
            "The outlines cover no pixel. They must be in pixels of the image, not in units of length or "
            "map coordinates."
        )
    return mask


def _scale(shape: tuple[int, ...] | None, grid: tuple[int, ...], downsample: int) -> tuple[float, ...]:
    if shape is None:
        return downsample, downsample
    if len(shape) == 2 or shape[:-2] == grid[:-2]:
        if tuple(side // downsample for side in shape[-2:]) == grid[-2:]:
            return downsample, downsample
        if same_proportions(shape[-2:], grid[-2:]):
            return shape[-2] / grid[-2], shape[-1] / grid[-1]
    theirs, ours = ("×".join(map(str, own[::-1])) for own in (shape, grid))
    raise InputError(f"The labels are for an image of {theirs}, but theirs is {ours}.")


def _fill(mask: np.ndarray, rings: Polygon, origin: np.ndarray, value: int) -> None:
    """Fill rings of (y, x) points, in the part of a mask that begins at ``origin``, in all its planes.

    Each edge that crosses a row's centre switches the pixels to its right between outside and inside.
    """
    ends = np.concatenate([np.concatenate([ring[1:], ring[:1]]) for ring in rings])
    starts = np.concatenate(rings)
    first, last = (
        np.clip(np.ceil(corner - 0.5), origin, origin + mask.shape[-2:]).astype(np.intp)
        for corner in (starts.min(axis=0), starts.max(axis=0))
    )
    if (first >= last).any():
        return
    # Neighbours then round a shared edge alike, and leave no gap.
    rising = (ends[:, 0] < starts[:, 0])[:, None]
    starts, ends = np.where(rising, ends, starts), np.where(rising, starts, ends)
    step, width = max(1, _CROSSINGS_AT_ONCE // len(starts)), last[1] - first[1]
    for top in range(first[0], last[0], step):
        bottom = min(top + step, last[0])
        upper, lower = (np.ceil(own[:, 0] - 0.5).clip(top, bottom).astype(np.intp) for own in (starts, ends))
        counts = lower - upper
        edges = np.arange(len(counts)).repeat(counts)
        rows = np.arange(len(edges)) + (upper - counts.cumsum() + counts)[edges]
        (y, x), (down, across) = starts[edges].T, (ends - starts)[edges].T
        columns = np.ceil(x + (rows + 0.5 - y) * across / down - 0.5) - first[1]
        switches = np.zeros((bottom - top, width + 1), np.uint8)
        np.add.at(switches, (rows - top, columns.clip(0, width).astype(np.intp)), np.uint8(1))
        inside = (switches.cumsum(axis=1, dtype=np.uint8)[:, :-1] & 1).view(bool)
        part = mask[..., top - origin[0] : bottom - origin[0], first[1] - origin[1] : last[1] - origin[1]]
        np.copyto(part, value, "unsafe", inside)
