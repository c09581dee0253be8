"""Texture as statistics of the first and second derivatives, at blurs an octave apart."""

from dataclasses import dataclass

import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.pyramid import MARGIN, SIGMAS, DirectedPyramidDescriptor, Level, PyramidDescriptor
from msmodels.descriptors.vectorize import correlations, covariances, hellinger, log_euclidean
from msmodels.model_file.records import record

FLAT = 1e-3
"""Responses below this many standard deviations of the image are rounding, not structure."""

_X, _Y, _LAPLACIAN, _STRETCH, _SHEAR = range(5)
_SHAPE_BINS, _ALIGNMENT_BINS = 6**3, 3**4 * 4
_FEATURES = 13
_CELL, _WINDOWS, _SUMS = 4, 5, 11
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
    directed = False

    def tally(self, level: Level, totals: np.ndarray) -> None:
        _count_shapes(*level, totals)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        histograms = np.split(tallies, [_SHAPE_BINS + 1], axis=-1)
        return np.concatenate([hellinger(counts[..., :-1]) for counts in histograms], axis=-1)


def _correlation_orbits() -> np.ndarray:
    """A quarter turn exchanges x with y and xx with yy. Sizes of derivatives do not change in a mirror."""
    rows, columns = np.triu_indices(_FEATURES)
    entries, turned = (
        np.empty((_FEATURES, _FEATURES), int),
        np.array([1, 0, 3, 2, 4, 5, 7, 6, 9, 8, 10, 11, 12]),
    )
    entries[rows, columns] = entries[columns, rows] = np.arange(len(rows))
    return np.minimum(entries[rows, columns], entries[turned[rows], turned[columns]])


@record("derivative-correlations")
@dataclass(frozen=True)
class DerivativeCorrelations(DirectedPyramidDescriptor):
    """The matrix logarithm of the correlations of 13 values at a pixel, so distances are log-Euclidean.

    They are the brightness, and at two blurs the Laplacian and the sizes of the five derivatives along the
    image's axes, which capture a texture's direction.
    """

    tally_shape = (_FEATURES + 1, _FEATURES + 1)
    tally_type = np.float64
    orbits = _correlation_orbits()

    def tally(self, level: Level, totals: np.ndarray) -> None:
        _add_moments(level.fine, level.middle, level.layout, totals)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        return log_euclidean(correlations(covariances(tallies)))


@record("coherence")
@dataclass(frozen=True)
class Coherence(PyramidDescriptor):
    """How well the directions of edges and of lines agree, and how evenly their strength is spread.

    Directions are summed as vectors at twice their angle, for stripes, and at four times, for grids. They are
    summed in squares of 4, 8, 16 and 32 pixels and in the whole image, and only the lengths are kept.
    """

    # For edges and for lines: two lengths and the strength. Of each, the mean root, mean and mean square.
    tally_shape = (_WINDOWS, 2, 3, 3)
    tally_type = np.float64
    directed = False
    weight = 1.2

    def tally(self, level: Level, totals: np.ndarray) -> None:
        _add_coherence(level.fine, level.layout, totals)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        means = np.stack([tallies[..., 0] ** 2, tallies[..., 1], np.sqrt(tallies[..., 2])], axis=-1)
        means /= means[..., 2:, 1:2] + FLAT
        parts = means[..., :2, 1:], np.abs(np.diff(means[..., :-1, :, 2, :]))
        return np.sqrt(np.concatenate([part.reshape(*tallies.shape[:2], -1) for part in parts], axis=-1))


@kernel
def _jet(values: np.ndarray, start: int, pitch: int, sigma: float, jet: np.ndarray) -> None:
    """Scale-normalised derivatives, (5, pixels), from pixel ``start`` on, in rows that are ``pitch`` long.

    They are x, y, xx + yy, xx − yy and 2xy. The last two form a vector that turns twice as fast as the image.
    """
    up, level, down = values[start - pitch - 1 :], values[start - 1 :], values[start + pitch - 1 :]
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
def _find_bins(jets: np.ndarray, shape: np.ndarray, alignment: np.ndarray) -> None:
    a, b, c = jets[0], jets[1], jets[2]
    x, y, laplacian, wider = a[_X], a[_Y], a[_LAPLACIAN], b[_LAPLACIAN]
    for j in range(len(shape)):
        shape[j], alignment[j] = 0, 2 * (laplacian[j] > 0) + (wider[j] > 0)
    for blur in range(3):
        _append_shapes(jets[blur], shape)
    for first in range(_X, _STRETCH + 1, _STRETCH):
        _append_turns(a, b, first, alignment)
        _append_turns(b, c, first, alignment)
    for j in range(len(shape)):
        if abs(x[j]) + abs(y[j]) + abs(laplacian[j]) < np.float32(FLAT):
            shape[j], alignment[j] = _SHAPE_BINS, _ALIGNMENT_BINS


@kernel
def _count_shapes(
    fine: np.ndarray, middle: np.ndarray, coarse: np.ndarray, layout: np.ndarray, counts: np.ndarray
) -> None:
    """Short rows are read several at a time, with margins, so that loops are long enough to vectorise."""
    for image in range(len(layout)):
        start, rows, pitch, step = layout[image]
        shapes, alignments = counts[image, : _SHAPE_BINS + 1], counts[image, _SHAPE_BINS + 1 :]
        lines = min(_RUN // 2 // pitch + 1, rows - 2 * MARGIN) if step == 1 else 1
        length = lines * pitch - 2 * MARGIN
        jets = np.empty((3, 5, length), np.float32)
        a, b, c = jets[0], jets[1], jets[2]
        shape, alignment = np.empty(length, np.uint32), np.empty(length, np.uint32)
        for row in range(MARGIN, rows - MARGIN, lines * step):
            top = min(row, rows - MARGIN - lines)  # The last run overlaps rows already counted.
            first = start + top * pitch + MARGIN
            _jet(fine, first, pitch, SIGMAS[0], a)
            _jet(middle, first, pitch, SIGMAS[1], b)
            _jet(coarse, first, pitch, SIGMAS[2], c)
            _find_bins(jets, shape, alignment)
            for line in range(row - top, lines):
                own_shape, own_alignment = shape[line * pitch :], alignment[line * pitch :]
                for j in range(pitch - 2 * MARGIN):
                    shapes[own_shape[j]] += 1
                    alignments[own_alignment[j]] += 1


@kernel
def _add_moments(fine: np.ndarray, middle: np.ndarray, layout: np.ndarray, moments: np.ndarray) -> None:
    """Add the lower triangle of x xᵀ, for the features x of each pixel followed by a 1."""
    for image in range(len(layout)):
        start, rows, pitch, step = layout[image]
        width, filled = pitch - 2 * MARGIN, 0
        features, jet = np.empty((_FEATURES + 1, _RUN + width), np.float32), np.empty((5, width), np.float32)
        for row in range(MARGIN, rows - MARGIN, step):
            first = start + row * pitch + MARGIN
            for blur in range(2):
                _jet(middle if blur else fine, first, pitch, SIGMAS[blur], jet)
                _put_features(jet, features[6 * blur :], filled)
            source, brightness, ones = fine[first:], features[-2, filled:], features[-1, filled:]
            for j in range(width):
                brightness[j], ones[j] = source[j], 1
            filled += width
            if filled >= _RUN or row + step >= rows - MARGIN:
                _add_products(features, filled, moments[image])
                filled = 0


@kernel
def _put_features(jet: np.ndarray, features: np.ndarray, start: int) -> None:
    x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
    first, second = features[0, start:], features[1, start:]
    for j in range(len(x)):
        first[j], second[j] = abs(x[j]), abs(y[j])
    first, second = features[2, start:], features[3, start:]
    for j in range(len(x)):
        first[j], second[j] = abs(laplacian[j] + stretch[j]), abs(laplacian[j] - stretch[j])
    first, second = features[4, start:], features[5, start:]
    for j in range(len(x)):
        first[j], second[j] = abs(shear[j]), laplacian[j]


@kernel
def _add_products(features: np.ndarray, count: int, moments: np.ndarray) -> None:
    """Add the products of rows in 2 × 2 blocks, which halves the loads. The number of rows is even."""
    for a in range(0, len(features), 2):
        for b in range(0, a + 1, 2):
            p, q, r, s = features[a], features[a + 1], features[b], features[b + 1]
            pr = ps = qr = qs = np.float32(0)
            for j in range(count):
                pr, ps, qr, qs = pr + p[j] * r[j], ps + p[j] * s[j], qr + q[j] * r[j], qs + q[j] * s[j]
            moments[a, b] += pr
            moments[a, b + 1] += ps
            moments[a + 1, b] += qr
            moments[a + 1, b + 1] += qs


@kernel
def _add_coherence(fine: np.ndarray, layout: np.ndarray, totals: np.ndarray) -> None:
    """``cells`` is (rows, sums, columns): five sums for edges, five for lines, and the number of pixels."""
    for image in range(len(layout)):
        start, rows, pitch, step = layout[image]
        height, width = rows - 2 * MARGIN, pitch - 2 * MARGIN
        cells = np.empty((-(-height // _CELL), _SUMS, -(-width // _CELL)), np.float32)
        jet, scratch = np.empty((5, width), np.float32), np.empty((2, width), np.float32)
        sums = np.empty((_SUMS, _CELL * cells.shape[2]), np.float32)
        x, y, laplacian, stretch, shear = jet[_X], jet[_Y], jet[_LAPLACIAN], jet[_STRETCH], jet[_SHEAR]
        for top in range(0, height, _CELL):
            lines = range(top, min(top + _CELL, height), max(step - 1, 1))
            sums.fill(0)
            sums[-1, :width] = len(lines)
            for row in lines:
                _jet(fine, start + (row + MARGIN) * pitch + MARGIN, pitch, SIGMAS[0], jet)
                for j in range(width):
                    x[j], y[j] = x[j] * x[j] - y[j] * y[j], np.float32(2) * x[j] * y[j]
                for j in range(width):
                    stretch[j], shear[j] = stretch[j] * laplacian[j], shear[j] * laplacian[j]
                _add_directions(x, y, sums, 0, scratch)
                _add_directions(stretch, shear, sums, 5, scratch)
            own, flat = cells[top // _CELL].ravel(), sums.ravel()
            for j in range(len(own)):
                own[j] = flat[4 * j] + flat[4 * j + 1] + flat[4 * j + 2] + flat[4 * j + 3]
        for window in range(_WINDOWS):
            _add_powers(cells, totals[image, window])
            cells = _merged(cells)
            while window == _WINDOWS - 2 and cells.size > _SUMS:
                cells = _merged(cells)


@kernel
def _add_directions(u: np.ndarray, v: np.ndarray, sums: np.ndarray, first: int, scratch: np.ndarray) -> None:
    """With r = √|(u, v)|, add the vectors of length r at its angle and at twice that, and r itself."""
    a, b, c, d, strength = sums[first], sums[first + 1], sums[first + 2], sums[first + 3], sums[first + 4]
    roots, inverses = scratch[0], scratch[1]
    for j in range(len(u)):
        roots[j] = np.sqrt(np.sqrt(u[j] * u[j] + v[j] * v[j]))
        inverses[j] = np.float32(1) / (roots[j] + np.float32(FLAT**2))
    for j in range(len(u)):
        a[j] += u[j] * inverses[j]
        b[j] += v[j] * inverses[j]
        strength[j] += roots[j]
    for j in range(len(u)):
        p, q = u[j] * inverses[j], v[j] * inverses[j]
        c[j] += (p * p - q * q) * inverses[j]
        d[j] += np.float32(2) * p * q * inverses[j]


@kernel
def _add_powers(cells: np.ndarray, totals: np.ndarray) -> None:
    """A cell counts by its number of pixels."""
    area = cells[:, -1].sum()
    for row in range(len(cells)):
        pixels = cells[row, -1]
        for kind in range(2):
            for part in range(3):
                u, v = cells[row, 5 * kind + 2 * part], cells[row, 5 * kind + 2 * part + 1]
                is_vector, roots, lengths, squares = (
                    np.float32(part < 2),
                    np.float32(0),
                    np.float32(0),
                    np.float32(0),
                )
                for j in range(len(pixels)):
                    length = np.sqrt(u[j] * u[j] + is_vector * v[j] * v[j])
                    roots += np.sqrt(length * pixels[j])
                    lengths += length
                    squares += length * length / pixels[j]
                totals[kind, part, 0] += roots / area
                totals[kind, part, 1] += lengths / area
                totals[kind, part, 2] += squares / area


@kernel
def _merged(cells: np.ndarray) -> np.ndarray:
    """The sums of 2 × 2 cells."""
    merged = np.zeros(((len(cells) + 1) // 2, _SUMS, (cells.shape[2] + 1) // 2), np.float32)
    for row in range(len(cells)):
        for k in range(_SUMS):
            source, target = cells[row, k], merged[row // 2, k]
            for j in range(len(source) // 2):
                target[j] += source[2 * j] + source[2 * j + 1]
            if len(source) % 2:
                target[-1] += source[-1]
    return merged
