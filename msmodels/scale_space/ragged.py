"""Planes of any sizes laid end to end, so that one call filters a whole batch.

Every call to a library hands over the GIL, and on a small plane two threads spend longer on that than on the
work. Each plane's result depends on that plane alone.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from msmodels.batches import joined
from msmodels.compiled import kernel

_RUN = 2048  # Sums that stay in the first-level cache.


@dataclass(frozen=True)
class Planes:
    """float32 ``values`` (pixels,) hold the planes in turn, row by row. ``shapes`` is (planes, 2)."""

    values: np.ndarray
    shapes: np.ndarray

    @classmethod
    def of_channels(cls, images: Sequence[np.ndarray]) -> list["Planes"]:
        """For each channel of some images (rows, columns, channels), its plane in every image."""
        if len({image.shape[2] for image in images}) > 1:
            raise ValueError("The images of a batch must have the same channels.")
        pixels = joined([np.asarray(image, np.float32) for image in images]).reshape(-1, images[0].shape[2])
        shapes = np.array([image.shape[:2] for image in images])
        return [cls(channel, shapes) for channel in np.ascontiguousarray(pixels.T)]

    @property
    def starts(self) -> np.ndarray:
        """Where each plane begins among the values, and where the last one ends."""
        return np.append(0, self.shapes.prod(axis=1).cumsum())

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(np.reshape, np.split(self.values, self.starts[1:-1]), self.shapes)

    def standardised(self, least_deviation: float) -> "Planes":
        """Each plane with a mean of 0 and a standard deviation of 1, unless it has less than the least."""
        return self._each(_standardise, self.shapes, least_deviation)

    def mirrored(self, margin: int) -> "Planes":
        """With a margin on every side, which begins by repeating the edge."""
        return self._each(_add_margins, self.shapes + 2 * margin)

    def blurred(self, width: int, sigma: float) -> "Planes":
        """By a Gaussian of an odd ``width``."""
        taps = cv2.getGaussianKernel(width, sigma).ravel()
        return self.filtered(taps, taps)

    def filtered(self, down: Any, across: Any) -> "Planes":
        """By two symmetric kernels of odd lengths. Planes are mirrored about their outermost pixels."""
        halves = (np.array(taps[len(taps) // 2 :], np.float32) for taps in (down, across))
        return self._each(_filter, self.shapes, *halves)

    def shrunk(self, factor: float) -> "Planes":
        """To the nearest whole size, by linear interpolation."""
        return self._each(_interpolate, np.rint(self.shapes / factor).clip(1).astype(int))

    def thinned(self) -> "Planes":
        """Every other row and column."""
        return self._each(_thin, (self.shapes + 1) // 2)

    def _each(self, operation: Callable[..., None], shapes: np.ndarray, *settings: Any) -> "Planes":
        result = Planes(np.empty(shapes.prod(axis=1).sum(), np.float32), shapes)
        operation(self.values, self.shapes, result.values, shapes, *settings)
        return result


@kernel
def _first(values: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first plane, and the values after it."""
    size = shape[0] * shape[1]
    return values[:size].reshape(shape[0], shape[1]), values[size:]


@kernel
def _standardise(
    values: np.ndarray, shapes: np.ndarray, out: np.ndarray, _: np.ndarray, least: float
) -> None:
    for n in range(len(shapes)):
        size, total, squares = shapes[n, 0] * shapes[n, 1], 0.0, 0.0
        for i in range(size):
            total += values[i]
            squares += np.float64(values[i]) * values[i]
        mean = np.float32(total / size)
        gain = np.float32(1 / math.sqrt(max(squares / size - (total / size) ** 2, least * least)))
        for i in range(size):
            out[i] = (values[i] - mean) * gain
        values, out = values[size:], out[size:]


@kernel
def _reflected(position: int, size: int, repeat: bool) -> int:
    """The place inside an axis that shows at ``position``. ``repeat`` is whether the edge shows twice."""
    if size == 1:
        return 0
    while not 0 <= position < size:
        position = -position - repeat if position < 0 else 2 * size - 2 + repeat - position
    return position


@kernel
def _mirror(plane: np.ndarray, out: np.ndarray, repeat: bool) -> None:
    """Fill ``out`` with the plane in its middle."""
    height, width = plane.shape
    top, left = (len(out) - height) // 2, (out.shape[1] - width) // 2
    for y in range(len(out)):
        source, inside = plane[_reflected(y - top, height, repeat)], out[y, left:]
        for x in range(width):
            inside[x] = source[x]
    for step in range(left):
        for x in (step, left + width + step):
            shown = left + _reflected(x - left, width, repeat)
            for y in range(len(out)):
                out[y, x] = out[y, shown]


@kernel
def _add_margins(values: np.ndarray, shapes: np.ndarray, out: np.ndarray, larger: np.ndarray) -> None:
    for n in range(len(shapes)):
        (plane, values), (result, out) = _first(values, shapes[n]), _first(out, larger[n])
        _mirror(plane, result, True)


@kernel
def _convolve(values: np.ndarray, stride: int, taps: np.ndarray, out: np.ndarray) -> None:
    """``taps`` run from the middle outwards, ``stride`` values apart. The outermost reads ``values[0]``."""
    middle = (len(taps) - 1) * stride
    centre, weight = values[middle:], taps[0]
    for i in range(len(out)):
        out[i] = weight * centre[i]
    for k in range(1, len(taps), 2):
        # Two pairs of taps at once halve the stores. An odd one out is paired with itself at no weight.
        j = min(k + 1, len(taps) - 1)
        a, b, near = values[middle - k * stride :], values[middle + k * stride :], taps[k]
        c, d, far = values[middle - j * stride :], values[middle + j * stride :], taps[j] * np.float32(j - k)
        for i in range(len(out)):
            out[i] += near * (a[i] + b[i]) + far * (c[i] + d[i])


@kernel
def _filter(
    values: np.ndarray,
    shapes: np.ndarray,
    out: np.ndarray,
    _: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
) -> None:
    """A few rows are filtered as one line. What wraps around lands in the margins."""
    for n in range(len(shapes)):
        (plane, values), (result, out) = _first(values, shapes[n]), _first(out, shapes[n])
        (height, width), margins = plane.shape, 2 * len(across) - 2
        pitch = width + margins
        padded, lines = np.empty((height + 2 * len(down) - 2, pitch), np.float32), _RUN // pitch + 1
        _mirror(plane, padded, False)
        flat, once, twice = (
            padded.ravel(),
            np.empty(_RUN + pitch, np.float32),
            np.empty(_RUN + pitch, np.float32),
        )
        for top in range(0, height, lines):
            count = min(lines, height - top)
            _convolve(flat[top * pitch :], pitch, down, once[: count * pitch])
            _convolve(once, 1, across, twice[: count * pitch - margins])
            for line in range(count):
                source, row = twice[line * pitch :], result[top + line]
                for x in range(width):
                    row[x] = source[x]


@kernel
def _between(position: int, old: int, new: int) -> tuple[int, int, np.float32]:
    """The two old pixels around a new one's centre, and the second one's share."""
    centre = np.float32((position + 0.5) * (old / new) - 0.5)
    first = int(centre)
    return first, min(first + 1, old - 1), centre - np.float32(first)


@kernel
def _interpolate(values: np.ndarray, shapes: np.ndarray, out: np.ndarray, smaller: np.ndarray) -> None:
    for n in range(len(shapes)):
        (plane, values), (result, out) = _first(values, shapes[n]), _first(out, smaller[n])
        (height, width), line = result.shape, np.empty(plane.shape[1], np.float32)
        lefts, rights, shares = (
            np.empty(width, np.uint32),
            np.empty(width, np.uint32),
            np.empty(width, np.float32),
        )
        for x in range(width):
            lefts[x], rights[x], shares[x] = _between(x, len(line), width)
        for y in range(height):
            above, below, share = _between(y, len(plane), height)
            upper, lower, row = plane[above], plane[below], result[y]
            for x in range(len(line)):
                line[x] = upper[x] + share * (lower[x] - upper[x])
            for x in range(width):
                row[x] = line[lefts[x]] + shares[x] * (line[rights[x]] - line[lefts[x]])


@kernel
def _thin(values: np.ndarray, shapes: np.ndarray, out: np.ndarray, smaller: np.ndarray) -> None:
    for n in range(len(shapes)):
        (plane, values), (result, out) = _first(values, shapes[n]), _first(out, smaller[n])
        for y in range(len(result)):
            for x in range(result.shape[1]):
                result[y, x] = plane[2 * y, 2 * x]
