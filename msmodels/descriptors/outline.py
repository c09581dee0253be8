"""The outer contour of a figure, described so that its position, size and rotation do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.descriptor import Descriptor
from msmodels.descriptors.figure import ground, thumbnail
from msmodels.model_file.records import record

POINTS = 128

_SIDE = 128
_ANGLE_BINS, _LENGTH_BINS = 8, 5
_SHORTEST, _LONGEST = 0.2, 1.6


@record("outline")
@dataclass(frozen=True)
class Outline(Descriptor):
    """A histogram of the contour's chords: their angles with the contour at both ends, and their length.

    At each scale a chord reaches that many of the contour's 128 points to either side. Lengths are relative
    to the mean, and each chord is counted from both ends, so a mirror image is the same.
    """

    scales: tuple[float, ...] = (2.0, 4.0, 8.0, 16.0, 32.0)

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        points = np.array([contour(thumbnail(image, _SIDE)) for image in images], np.complex64)
        index, reach = np.arange(POINTS), np.array(self.scales, int)[:, None]
        before, after = (index - reach) % POINTS, (index + reach) % POINTS
        tangents = np.roll(points, -1, axis=1) - np.roll(points, 1, axis=1)
        chords = points.take(after, axis=1) - points.take(before, axis=1)
        ends = np.array([tangents[:, before] * chords.conj(), chords * tangents[:, after].conj()])
        lengths = np.abs(chords).reshape(-1, POINTS)
        lengths /= lengths.mean(axis=1, keepdims=True) + 1e-9
        counts = np.zeros((len(lengths), _ANGLE_BINS, _ANGLE_BINS, _LENGTH_BINS), np.float32)
        _spread(
            np.angle(ends).reshape(2, -1, POINTS) * (_ANGLE_BINS / (2 * np.pi)) + _ANGLE_BINS,
            np.interp(lengths, (_SHORTEST, _LONGEST), (0, _LENGTH_BINS - 1.001)),
            counts,
        )
        roots = np.sqrt((counts + counts.swapaxes(1, 2)) / (2 * POINTS))
        return roots.reshape(len(images), len(self.scales), -1).astype(np.float16)


def contour(image: np.ndarray) -> np.ndarray:
    """`POINTS` evenly spaced points, as x + iy, round the figure with the longest contour."""
    contrast = cv2.normalize(np.abs(image - ground(image)), None, 255, 0, cv2.NORM_INF, cv2.CV_8U)
    figure = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(figure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return np.zeros(POINTS, complex)
    pixels = max(contours, key=len)[:, 0] @ np.array([1, 1j])
    # Smoothing takes out the staircase, which would make diagonal stretches longer.
    closed = np.convolve(pixels.take(np.arange(-1, len(pixels) + 2), mode="wrap"), [0.25, 0.5, 0.25], "valid")
    walked = np.concatenate([[0], np.abs(closed[1:] - closed[:-1]).cumsum()])
    return np.interp(np.arange(POINTS) * (walked[-1] / POINTS), walked, closed)


@kernel
def _spread(angles: np.ndarray, lengths: np.ndarray, counts: np.ndarray) -> None:
    """Share each chord between the 8 bins around it. Positions are in bins, and angles wrap round."""
    for row in range(len(counts)):
        for point in range(POINTS):
            a, b, c = angles[0, row, point], angles[1, row, point], lengths[row, point]
            for i in range(int(a), int(a) + 2):
                for j in range(int(b), int(b) + 2):
                    for k in range(int(c), int(c) + 2):
                        share = (1 - abs(a - i)) * (1 - abs(b - j)) * (1 - abs(c - k))
                        counts[row, i % _ANGLE_BINS, j % _ANGLE_BINS, k] += share
