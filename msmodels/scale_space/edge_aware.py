"""Smoothing that stops at edges: the recursive domain transform of Gastal and Oliveira."""

import math

import cv2
import numpy as np

from msmodels.compiled import kernel

_STEPS = 255  # Differences from 0 to 1 are kept as bytes, so that their exponentials come from a table.


class Edges:
    """How much each pixel of ``colours`` (channels, planes, rows, columns) differs from the next ones."""

    def __init__(self, colours: np.ndarray) -> None:
        down, across = np.zeros((2, *colours.shape[1:]), np.float32)
        for channel in colours:
            down[:, 1:] += np.abs(channel[:, 1:] - channel[:, :-1])
            across[..., 1:] += np.abs(channel[..., 1:] - channel[..., :-1])
        self._down = [cv2.convertScaleAbs(plane, alpha=_STEPS) for plane in down]
        self._across = [cv2.transpose(cv2.convertScaleAbs(plane, alpha=_STEPS)) for plane in across]

    def smooth(self, maps: np.ndarray, sigma: float, contrast: float) -> np.ndarray:
        """float32 ``maps`` averaged within each plane, over about ``sigma`` pixels where colours are flat.

        A value's say falls by a factor of e for each ``contrast`` of change in colour on its way.
        """
        decay = np.exp(-math.sqrt(2) / sigma - np.arange(256) / (_STEPS * contrast))
        # The floor and the offset keep products clear of subnormal numbers, which are very slow.
        table, result = np.maximum(decay, 1e-6).astype(np.float32), maps + np.float32(1e-6)
        for plane, edges in enumerate(zip(self._down, self._across, strict=True)):
            down, across = (cv2.LUT(part, table) for part in edges)
            for values in result[:, plane]:
                _sweep(values, down, False)
                turned = cv2.transpose(values)
                _sweep(turned, across, False)
                _sweep(turned, across, True)
                cv2.transpose(turned, values)
                _sweep(values, down, True)
        return result


@kernel
def _sweep(values: np.ndarray, links: np.ndarray, narrow: bool) -> None:
    """Down the rows and up again. ``links[y]`` ties row y to the one above; its square halves the reach."""
    last = len(values) - 1
    for step in range(2 * last):
        y, source = (step + 1, step) if step < last else (2 * last - step - 1, 2 * last - step)
        row, other, link = values[y], values[source], links[max(y, source)]
        for x in range(len(row)):
            row[x] += (link[x] * link[x] if narrow else link[x]) * (other[x] - row[x])
