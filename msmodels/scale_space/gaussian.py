"""Gaussian smoothing whose cost does not grow with σ.

A wide Gaussian is applied to block means, on a grid with at least two cells to a σ, and the result is
interpolated back. The grid is anchored at the image's origin, so any part of an image gets the values
that it has in the whole. Results lie within 2% of the image's range of the exact filter's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from msmodels.scale_space.boxes import Box, Padding, Shape, Window, extent, grow, intersection, whole, within

TRUNCATE = 3.0
"""Kernels end this many σ from their centre."""

_RIM = 2  # Cells kept around a box: one to interpolate from, and one to take differences with.
_CACHED_PIXELS = 2**19  # Maps are filtered a few at a time, so that their copies stay in the caches.
_UNIT = np.ones(1, np.float32)


@dataclass(frozen=True)
class Level:
    """Smoothed maps on a coarse grid.

    ``values`` is (maps, planes, rows, columns), in cells of ``step`` × ``step`` pixels. It covers the box
    that was asked for and a rim, and ``crop`` finds that box once the cells are back to pixels.
    """

    values: np.ndarray
    step: int
    crop: Box

    def refine(self, values: np.ndarray) -> np.ndarray:
        """Any maps on this grid, interpolated linearly to the pixels of the box."""
        if self.step > 1:
            *leading, rows, columns = values.shape
            stacked = values.reshape(-1, columns)
            fine = cv2.resize(stacked, None, fx=self.step, fy=self.step, interpolation=cv2.INTER_LINEAR)
            values = fine.reshape(*leading, rows * self.step, columns * self.step)
        return values[:, *self.crop]


def gaussian(image: np.ndarray, sigma: float, padding: Padding = "edge") -> np.ndarray:
    """``image``, of shape (..., rows, columns), smoothed along its last two axes, as float32."""
    level = smooth(image.reshape(-1, 1, *image.shape[-2:]), sigma, padding=padding)
    return level.refine(level.values).reshape(image.shape)


def grid_step(sigma: float) -> int:
    """The largest power of two that leaves two cells to a σ."""
    return 2 ** int(math.log2(max(sigma / 2, 1)))


def smooth(
    maps: np.ndarray,
    sigma: float,
    box: Box | None = None,
    depth_spacing: float = 1.0,
    padding: Padding = "edge",
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Level:
    """``maps`` (maps, planes, rows, columns) smoothed inside ``box``, reading only what that needs.

    ``sigma`` is in pixels, and planes lie ``depth_spacing`` pixels apart. A single plane is a flat image,
    which has no depth to smooth along or to pad. ``prepare`` is applied first to the part that is read.
    """
    shape = maps.shape[1:]
    bounds = tuple([(side.start, side.stop) for side in box or whole(shape)])
    plan = _plan(shape, sigma, bounds, depth_spacing)
    read = prepare(maps[:, *plan.read])
    values, count = np.empty((len(read), *extent(plan.kept)), np.float32), 1 + _CACHED_PIXELS // read[0].size
    for first in range(0, len(read), count):
        values[first : first + count] = plan.filtered(read[first : first + count], padding)
    return Level(values, plan.step, plan.crop)


@dataclass(frozen=True)
class _Plan:
    """What `smooth` does to one box. Pixels are padded ``near`` the image, and cells ``far`` from it."""

    step: int
    across: np.ndarray
    along: np.ndarray
    read: Box
    near: Window
    far: Window
    kept: Box
    crop: Box

    def filtered(self, maps: np.ndarray, padding: Padding) -> np.ndarray:
        cells = self.near(maps, padding)
        if self.step > 1:
            cells = self.far(_block_means(cells, self.step), padding)
        # One call filters all the maps, stacked. They bleed into each other only in margins that are cut off.
        shape = cells.shape
        cells = cv2.sepFilter2D(cells.reshape(-1, shape[-1]), -1, self.across, self.across)
        if len(self.along) > 1:
            cells = cv2.sepFilter2D(cells.reshape(-1, math.prod(shape[2:])), -1, _UNIT, self.along)
        return cells.reshape(shape)[:, *self.kept]


@lru_cache(1024)
def _plan(shape: Shape, sigma: float, bounds: tuple[tuple[int, int], ...], depth_spacing: float) -> _Plan:
    """On a small image, working this out takes longer than the filter."""
    box, step = tuple(slice(*ends) for ends in bounds), grid_step(sigma)
    # Block means and linear interpolation smooth too, so the kernel supplies only the remaining variance.
    spent = (step**2 - 1) / 12 + step**2 / 6 if step > 1 else 0
    across = _kernel(math.sqrt(sigma**2 - spent) / step)
    along = _kernel(sigma / depth_spacing) if shape[0] > 1 and depth_spacing < math.inf else _UNIT

    depth = _widen(box[0], int(shape[0] > 1))
    kept = (depth, *(_widen(slice(side.start // step, -(-side.stop // step)), _RIM) for side in box[1:]))
    needed = tuple(_widen(side, len(k) // 2) for side, k in zip(kept, (along, across, across), strict=True))
    read = grow(_in_pixels(needed, step), (0, 0, 0), shape)
    # Beyond the first cell outside the image all cells are alike, so the rest is padded on the coarse grid.
    rimmed = (read[0], *(slice(-1, -(-size // step) + 1) for size in shape[1:]))
    near = (step > 1 and intersection(needed, rimmed)) or needed
    windows = Window.of(_in_pixels(near, step), read), Window.of(needed, near)
    return _Plan(
        step, across, along, read, *windows, within(kept, needed), within(box, _in_pixels(kept, step))
    )


def _kernel(sigma: float) -> np.ndarray:
    radius = math.ceil(TRUNCATE * sigma)
    return cv2.getGaussianKernel(2 * radius + 1, sigma, cv2.CV_32F).ravel()


def _widen(side: slice, margin: int) -> slice:
    return slice(side.start - margin, side.stop + margin)


def _in_pixels(cells: Box, step: int) -> Box:
    return (cells[0], *(slice(side.start * step, side.stop * step) for side in cells[1:]))


def _block_means(maps: np.ndarray, step: int) -> np.ndarray:
    means = maps.reshape(-1, maps.shape[-1])
    for _ in range(step.bit_length() - 1):  # OpenCV halves an image far faster than it takes larger blocks.
        means = cv2.resize(means, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return means.reshape(*maps.shape[:2], -1, means.shape[-1])
