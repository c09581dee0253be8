"""The outer contour of a figure, described so that its position, size and rotation do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.batches import by_stack, stacked
from msmodels.compiled import kernel
from msmodels.descriptors.descriptor import Descriptor
from msmodels.descriptors.figure import contrasts, small_greys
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

    directed = False

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        points = stacked(by_stack(contours, small_greys(images, _SIDE)))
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


def contours(stack: np.ndarray) -> np.ndarray:
    """For each image, `POINTS` evenly spaced points, as x + iy, round the figure with the longest contour."""
    weights = contrasts(stack)[0]
    weights *= 255 / weights.max(axis=(1, 2), keepdims=True).clip(1e-15)
    found = []
    for contrast in np.rint(weights).astype(np.uint8):
        figure = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[1]
        traced = cv2.findContours(figure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        found.append(max(traced, key=len, default=np.zeros((1, 1, 2), np.int32)))
    points = np.empty((len(stack), POINTS), np.complex64)
    _divide(np.concatenate(found)[:, 0] @ np.array([1, 1j]), np.array(list(map(len, found))), points)
    return points


@kernel
def _divide(pixels: np.ndarray, counts: np.ndarray, points: np.ndarray) -> None:
    """Fill each row of ``points`` from the next closed contour, which has ``counts[row]`` pixels."""
    for row in range(len(points)):
        count = counts[row]
        closed, walked = np.empty(count + 1, np.complex128), np.zeros(count + 1)
        for i in range(count + 1):
            # Smoothing takes out the staircase, which would make diagonal stretches longer.
            closed[i] = (pixels[(i - 1) % count] + 2 * pixels[i % count] + pixels[(i + 1) % count]) / 4
        for i in range(count):
            walked[i + 1] = walked[i] + abs(closed[i + 1] - closed[i])
        i = 0
        for point in range(POINTS):
            place = point * (walked[count] / POINTS)
            while i + 1 < count and walked[i + 1] <= place:
                i += 1
            share = (place - walked[i]) / max(walked[i + 1] - walked[i], 1e-9)
            points[row, point] = closed[i] + share * (closed[i + 1] - closed[i])
        pixels = pixels[count:]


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
