"""Texture as statistics of the first and second derivatives, at blurs an octave apart."""

from dataclasses import dataclass

import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.embeddings import correlations, covariances, hellinger, log_euclidean
from msmodels.descriptors.pyramid import MARGIN, SIGMAS, Level, PyramidDescriptor
from msmodels.model_file.records import record

FLAT = 1e-3
"""Responses below this many standard deviations of the image are rounding, not structure."""

_X, _Y, _LAPLACIAN, _STRETCH, _SHEAR = range(5)
_SHAPE_BINS, _ALIGNMENT_BINS = 6**3, 3**4 * 4
_FEATURES = 13
_RUN = 512  # Pixels whose features stay in the cache, and whose sums are safe in single precision.


@record("local-shapes")
@dataclass(frozen=True)
class LocalShapes(PyramidDescriptor):
    """Two histograms that do not change when the image is turned.

    One counts what a pixel is at each of three blurs: a slope, a saddle, or a light or dark blob or line.
    The other counts whether its gradient and its direction of curvature hold, turn or reverse from one blur
    to the next, with the signs of its Laplacian. Pixels in flat regions are left out.
    """

    # Each histogram ends in a bin for the flat pixels.
    tally_shape = (_SHAPE_BINS + 1 + _ALIGNMENT_BINS + 1,)

    def tally(self, level: Level, total: np.ndarray) -> None:
        _count_shapes(*level, total)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        histograms = np.split(tallies, [_SHAPE_BINS + 1], axis=-1)
        return np.concatenate([hellinger(counts[..., :-1]) for counts in histograms], axis=-1)


@record("derivative-correlations")
@dataclass(frozen=True)
class DerivativeCorrelations(PyramidDescriptor):
    """The matrix logarithm of the correlations of 13 values at a pixel, so distances are log-Euclidean.

    They are the brightness, and at two blurs the Laplacian and the sizes of the five derivatives along the
    image's axes, which tell a texture's direction.
    """

    tally_shape = (_FEATURES + 1, _FEATURES + 1)

    def tally(self, level: Level, total: np.ndarray) -> None:
        _add_moments(level.fine, level.middle, level.step, total)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        return log_euclidean(correlations(covariances(tallies)))


@kernel
def _jet(image: np.ndarray, row: int, sigma: float, jet: np.ndarray) -> None:
    """Scale-normalised derivatives along a row of a level's plane, less its margins: (5, columns).

    They are x, y, xx + yy, xx − yy and 2xy. The last two form a vector that turns twice as fast as the image.
    """
    up, level, down = image[row - 1, MARGIN - 1 :], image[row, MARGIN - 1 :], image[row + 1, MARGIN - 1 :]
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
    fine: np.ndarray, middle: np.ndarray, coarse: np.ndarray, step: int, counts: np.ndarray
) -> None:
    width = fine.shape[1] - 2 * MARGIN
    shapes, alignments = counts[: _SHAPE_BINS + 1], counts[_SHAPE_BINS + 1 :]
    jets = np.empty((3, 5, width), np.float32)
    a, b, c = jets[0], jets[1], jets[2]
    shape, alignment = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for row in range(MARGIN, len(fine) - MARGIN, step):
        _jet(fine, row, SIGMAS[0], a)
        _jet(middle, row, SIGMAS[1], b)
        _jet(coarse, row, SIGMAS[2], c)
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
def _add_moments(fine: np.ndarray, middle: np.ndarray, step: int, moments: np.ndarray) -> None:
    """Add the lower triangle of x xᵀ, for the features x of each pixel followed by a 1."""
    width, end = fine.shape[1] - 2 * MARGIN, len(fine) - MARGIN
    features = np.empty((_FEATURES + 1, _RUN + width), np.float32)
    jet, filled = np.empty((5, width), np.float32), 0
    x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
    for row in range(MARGIN, end, step):
        for blur in range(2):
            _jet(middle if blur else fine, row, SIGMAS[blur], jet)
            first, second = features[6 * blur, filled:], features[6 * blur + 1, filled:]
            for j in range(width):
                first[j], second[j] = abs(x[j]), abs(y[j])
            first, second = features[6 * blur + 2, filled:], features[6 * blur + 3, filled:]
            for j in range(width):
                first[j], second[j] = abs(laplacian[j] + stretch[j]), abs(laplacian[j] - stretch[j])
            first, second = features[6 * blur + 4, filled:], features[6 * blur + 5, filled:]
            for j in range(width):
                first[j], second[j] = abs(shear[j]), laplacian[j]
        first, second, brightness = features[-2, filled:], features[-1, filled:], fine[row, MARGIN:]
        for j in range(width):
            first[j], second[j] = brightness[j], 1
        filled += width
        if filled >= _RUN or row + step >= end:
            for a in range(_FEATURES + 1):
                for b in range(a + 1):
                    total = np.float32(0)
                    for j in range(filled):
                        total += features[a, j] * features[b, j]
                    moments[a, b] += total
            filled = 0
