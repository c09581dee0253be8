"""Outlines, whichever tool drew them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from msmodels.errors import InputError

BACKGROUND = "background"
UNLABELLED = "unlabelled"
"""The class of an outline whose pixels are left out of training and scores."""

Polygon = Sequence[np.ndarray]
"""Closed rings of (x, y) points, each (points, 2). A point inside an odd number of them is inside."""

_FARTHEST = 1e9
_ELLIPSE_POINTS = 360


class Bitmap(NamedTuple):
    """Painted pixels, (rows, columns) of bool, and the place of the first."""

    pixels: np.ndarray
    top: int = 0
    left: int = 0

    def cropped(self) -> "Bitmap":
        rows, columns = (np.flatnonzero(self.pixels.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return Bitmap(np.zeros((0, 0), bool))
        pixels = self.pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        return Bitmap(pixels, self.top + int(rows[0]), self.left + int(columns[0]))


@dataclass(frozen=True)
class Outline:
    """One object or region. Pixel (row, column) covers x from column to column + 1, and y likewise."""

    name: str | None
    """Its class."""
    polygons: Sequence[Polygon] = ()
    plane: int | None = None
    """Its plane of a volume, from 0. Without one it lies in every plane."""
    identity: int | None = None
    """The outlines of one image that share an identity are one object."""
    frame: int | None = None
    """Its time point, from 0."""
    bitmap: Bitmap | None = None
    is_crowd: bool = False
    """Whether it covers several objects that were not told apart."""

    @cached_property
    def bounds(self) -> tuple[float, ...] | None:
        """The least x and y and then the greatest, or None if it is empty."""
        points = [ring for polygon in self.polygons for ring in polygon if len(ring)]
        if self.bitmap and self.bitmap.pixels.size:
            pixels, top, left = self.bitmap
            points.append(np.array([[left, top], [left + pixels.shape[1], top + len(pixels)]]))
        if not points:
            return None
        every = np.concatenate(points)
        return (*every.min(axis=0).tolist(), *every.max(axis=0).tolist())

    @property
    def area(self) -> float:
        """Roughly: a polygon counts as its largest ring."""
        areas = (max(map(_ring_area, polygon), default=0) for polygon in self.polygons)
        return sum(areas) + (int(np.count_nonzero(self.bitmap.pixels)) if self.bitmap else 0)


@dataclass(frozen=True)
class Drawing:
    """The outlines of one image, each of which covers those before it."""

    outlines: Sequence[Outline]
    shape: tuple[int, ...] | None = None
    """The size of the image that they were drawn on, if the file gives it."""
    outside: str | None = None
    """The class of all other pixels, if the format settles it."""
    notes: tuple[str, ...] = ()

    @property
    def nbytes(self) -> int:
        rings = sum(ring.nbytes for each in self.outlines for polygon in each.polygons for ring in polygon)
        return rings + sum(each.bitmap.pixels.nbytes for each in self.outlines if each.bitmap)


def smaller_on_top(outlines: Sequence[Outline]) -> list[Outline]:
    """An order in which nothing hides what was drawn inside it."""
    return sorted(outlines, key=lambda outline: (-outline.area, outline.name or ""))


def points_of(coordinates: ArrayLike) -> np.ndarray:
    """A file's list of points as (points, 2). Any further coordinates of a point are dropped."""
    points = np.array(coordinates, float)
    points = points[:, :2] if points.size else points.reshape(0, 2)
    if points.shape[1:] != (2,) or not (np.abs(points) < _FARTHEST).all():
        raise InputError("An outline has a point that is not a pair of pixel coordinates.")
    return points


def rectangle(left: float, top: float, right: float, bottom: float) -> Polygon:
    return [points_of([[left, top], [right, top], [right, bottom], [left, bottom]])]


def ellipse(left: float, top: float, right: float, bottom: float, rounding: float = math.inf) -> Polygon:
    """The ellipse in a rectangle, or the rectangle with corners that are rounded to a smaller diameter."""
    angles = (np.arange(_ELLIPSE_POINTS) + 0.5) * 2 * np.pi / _ELLIPSE_POINTS
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    halves = np.abs([right - left, bottom - top]) / 2
    radii = np.minimum(halves, rounding / 2)
    offsets = directions * radii + np.sign(directions) * (halves - radii)
    return [points_of(offsets + np.array([left + right, top + bottom]) / 2)]


def stroke(points: np.ndarray, width: float = 1) -> list[Polygon]:
    """A line through the points, or a lone point, as polygons: one for each step and one for each point."""
    reach = max(width, 1) / 2
    cap = rectangle(-reach, -reach, reach, reach) if width < 3 else ellipse(-reach, -reach, reach, reach)
    polygons: list[Polygon] = [[cap[0] + point] for point in points]
    for start, end in pairwise(points):
        if length := math.dist(start, end):
            side = (end - start)[::-1] * (reach / length, -reach / length)
            polygons.append([np.array([start + side, end + side, end - side, start - side])])
    return polygons


def _ring_area(ring: np.ndarray) -> float:
    x, y = (ring - ring[:1]).T
    return float(abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2)
