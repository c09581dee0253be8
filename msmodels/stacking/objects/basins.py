"""A watershed that keeps only prominent peaks.

scikit-image's needs its peaks first, and finding the prominent ones takes it far longer than the flooding.
"""

import numpy as np

from msmodels.compiled import kernel


def basins(heights: np.ndarray, inside: np.ndarray, pass_ratio: float, least_peak: float = 0.0) -> np.ndarray:
    """Number each pixel ``inside`` by the peak that the steepest way up from it reaches.

    A peak joins a higher neighbour if it is below ``least_peak``, or if the pass between them has at least
    ``pass_ratio`` of its height. Numbers need not be consecutive.
    """
    margins = [(int(side > 1),) * 2 for side in heights.shape]
    padded = np.ascontiguousarray(np.pad(heights, margins), np.float32)
    members = np.flatnonzero(np.pad(inside, margins))
    # Ties go by position, so a tile is flooded in the same order as the whole image.
    order = members[np.argsort(-padded.take(members), kind="stable")]
    steps = np.array(padded.strides)[np.array(heights.shape) > 1] // padded.itemsize
    numbers = np.zeros(padded.size, np.int32)
    _flood(padded.ravel(), order, np.append(-steps, steps), float(pass_ratio), float(least_peak), numbers)
    return numbers.reshape(padded.shape)[*(slice(margin, -margin or None) for margin, _ in margins)]


@kernel
def _flood(
    heights: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
    pass_ratio: float,
    least_peak: float,
    numbers: np.ndarray,
) -> None:
    """Pixels come from the highest down, so of two peaks the higher has the lower number."""
    parents, peaks = np.arange(len(order) + 1), np.zeros(len(order) + 1, np.float32)
    count = 0
    for pixel in order:
        highest = -1
        for step in steps:
            if numbers[pixel + step] and (highest < 0 or heights[pixel + step] > heights[highest]):
                highest = pixel + step
        if highest < 0:
            count += 1
            numbers[pixel], peaks[count] = count, heights[pixel]
            continue
        numbers[pixel] = numbers[highest]
        for step in steps:
            if numbers[pixel + step]:
                own, other = _root(parents, numbers[pixel]), _root(parents, numbers[pixel + step])
                lower = max(own, other)
                if peaks[lower] < least_peak or heights[pixel] >= pass_ratio * peaks[lower]:
                    parents[lower] = min(own, other)
    for pixel in order:
        numbers[pixel] = _root(parents, numbers[pixel])


@kernel
def _root(parents: np.ndarray, number: int) -> int:
    while parents[number] != number:
        parents[number] = parents[parents[number]]
        number = parents[number]
    return number
