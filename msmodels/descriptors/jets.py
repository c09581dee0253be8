"""Texture as statistics of the first and second derivatives, at blurs an octave apart."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.embeddings import hellinger, log_covariance
from msmodels.descriptors.pyramid import PyramidDescriptor, mirrored, row_step
from msmodels.model_file.records import record

FLAT = 1e-3
"""Responses below this many standard deviations of the image are rounding, not structure."""

_SIGMAS = (1.0, 1.9, 3.7)
_X, _Y, _LAPLACIAN, _STRETCH, _SHEAR = range(5)
_SHAPE_BINS, _ALIGNMENT_BINS = 6**3, 3**4 * 4
_FEATURES = 13


@record("local-shapes")
@dataclass(frozen=True)
class LocalShapes(PyramidDescriptor):
    """Two histograms that do not change when the image is turned.

    One counts what a pixel is at each of three blurs: a slope, a saddle, or a light or dark blob or line.
    The other counts whether its gradient and its direction of curvature hold, turn or reverse from one blur
    to the next, with the signs of its Laplacian. Pixels in flat regions are left out.
    """

    def plane(self, image: np.ndarray) -> np.ndarray:
        """Each pixel's brightest channel, which keeps what only one channel shows and ignores a tint."""
        return np.ascontiguousarray(reduce(np.maximum, np.moveaxis(image, -1, 0)))

    def describe_level(self, level: np.ndarray) -> np.ndarray:
        fine = mirrored(level, 1)
        middle = _blurred(fine)
        coarse = cv2.GaussianBlur(middle, (19, 19), 3.2)
        shapes, alignments = np.zeros(_SHAPE_BINS + 1, np.int64), np.zeros(_ALIGNMENT_BINS + 1, np.int64)
        _count_shapes(fine, middle, coarse, row_step(level), shapes, alignments)
        return np.concatenate([hellinger(shapes[:-1]), hellinger(alignments[:-1])])


@record("derivative-covariance")
@dataclass(frozen=True)
class DerivativeCovariance(PyramidDescriptor):
    """The matrix logarithm of the covariance of 13 values at a pixel, so distances are log-Euclidean.

    They are the brightness, and at two blurs the Laplacian and the sizes of the five derivatives along the
    image's axes, which tell a texture's direction.
    """

    def describe_level(self, level: np.ndarray) -> np.ndarray:
        fine = mirrored(level, 1)
        middle, step = _blurred(fine), row_step(level)
        products, sums = np.zeros((_FEATURES, _FEATURES)), np.zeros(_FEATURES)
        rows = np.arange(0, len(level), step)
        # A few rows at a time stay in the cache, and keep sums in single precision short.
        for part in np.array_split(rows, min(len(rows), -(-level.size // 2**15))):
            features = _features(fine, middle, part, sums)
            products += features @ features.T
        return log_covariance(products, sums, len(rows) * level.shape[1])


def _blurred(fine: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(fine, (11, 11), 1.6)


@kernel
def _jet(image: np.ndarray, row: int, sigma: float, jet: np.ndarray) -> None:
    """Scale-normalised derivatives along a row of an image with a margin of 1: (5, columns).

    They are x, y, xx + yy, xx − yy and 2xy. The last two form a vector that turns twice as fast as the image.
    """
    up, level, down = image[row], image[row + 1], image[row + 2]
    first, second, two = np.float32(sigma / 8), np.float32(sigma**2 / 2), np.float32(2)
    x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
    for j in range(len(x)):
        falling, rising = down[j + 2] - up[j], up[j + 2] - down[j]
        x[j] = first * (falling + rising + two * (level[j + 2] - level[j]))
        y[j] = first * (falling - rising + two * (down[j + 1] - up[j + 1]))
    for j in range(len(x)):
        falling, rising = down[j + 2] + up[j], up[j + 2] + down[j]
        laplacian[j] = second * (falling + rising - two * two * level[j + 1])
        shear[j] = second * (falling - rising)
    for j in range(len(x)):
        stretch[j] = two * second * (level[j] + level[j + 2] - up[j + 1] - down[j + 1])


@kernel
def _append_shapes(jet: np.ndarray, codes: np.ndarray) -> None:
    """Append a digit in base 6 to each code: slope, saddle, light or dark blob, light or dark line."""
    x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
    for j in range(len(codes)):
        slope = np.sqrt(x[j] * x[j] + y[j] * y[j])
        saddle, blob = np.sqrt(stretch[j] * stretch[j] + shear[j] * shear[j]), abs(laplacian[j])
        line = (saddle + blob) * np.float32(0.70710678)
        dark = laplacian[j] > 0
        curved = 1 if saddle >= line else (2 + dark if blob >= line else 4 + dark)
        codes[j] = 6 * codes[j] + (0 if slope >= max(saddle, blob, line) else curved)


@kernel
def _append_turns(one: np.ndarray, other: np.ndarray, first: int, codes: np.ndarray) -> None:
    """Append a digit in base 3: whether the vectors in rows ``first`` and next oppose, cross or agree."""
    x, y, u, v = one[first], one[first + 1], other[first], other[first + 1]
    for j in range(len(codes)):
        along, across = x[j] * u[j] + y[j] * v[j], abs(x[j] * v[j] - y[j] * u[j])
        codes[j] = 3 * codes[j] + (along > across) + (along > -across)


@kernel
def _count_shapes(
    fine: np.ndarray,
    middle: np.ndarray,
    coarse: np.ndarray,
    step: int,
    shapes: np.ndarray,
    alignments: np.ndarray,
) -> None:
    """The last bin of each histogram takes the flat pixels."""
    width = fine.shape[1] - 2
    jets = np.empty((3, 5, width), np.float32)
    a, b, c = jets[0], jets[1], jets[2]
    shape, alignment = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for row in range(0, len(fine) - 2, step):
        _jet(fine, row, _SIGMAS[0], a)
        _jet(middle, row, _SIGMAS[1], b)
        _jet(coarse, row, _SIGMAS[2], c)
        for j in range(width):
            shape[j], alignment[j] = 0, 2 * (a[_LAPLACIAN, j] > 0) + (b[_LAPLACIAN, j] > 0)
        for blur in range(3):
            _append_shapes(jets[blur], shape)
        for first in range(_X, _STRETCH + 1, _STRETCH):
            _append_turns(a, b, first, alignment)
            _append_turns(b, c, first, alignment)
        for j in range(width):
            flat = abs(a[_X, j]) + abs(a[_Y, j]) + abs(a[_LAPLACIAN, j]) < np.float32(FLAT)
            shapes[_SHAPE_BINS if flat else shape[j]] += 1
            alignments[_ALIGNMENT_BINS if flat else alignment[j]] += 1


@kernel
def _features(fine: np.ndarray, middle: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """(13, pixels of ``rows``). Each feature's total is added to ``sums``."""
    width = fine.shape[1] - 2
    features = np.empty((_FEATURES, len(rows), width), np.float32)
    jet = np.empty((5, width), np.float32)
    x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
    for i in range(len(rows)):
        for j in range(width):
            features[12, i, j] = fine[rows[i] + 1, j + 1]
        for blur in range(2):
            _jet(middle if blur else fine, rows[i], _SIGMAS[blur], jet)
            k = 6 * blur
            for j in range(width):
                features[k, i, j], features[k + 1, i, j] = abs(x[j]), abs(y[j])
            for j in range(width):
                features[k + 2, i, j] = abs(laplacian[j] + stretch[j])
                features[k + 3, i, j] = abs(laplacian[j] - stretch[j])
            for j in range(width):
                features[k + 4, i, j], features[k + 5, i, j] = abs(shear[j]), laplacian[j]
    flat = features.reshape(_FEATURES, -1)
    for k in range(_FEATURES):
        total = np.float32(0)
        for j in range(flat.shape[1]):
            total += flat[k, j]
        sums[k] += total
    return flat
