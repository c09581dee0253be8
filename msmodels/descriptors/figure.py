"""Small grey copies of images, and their contrast with the background."""

from collections.abc import Sequence

import cv2
import numpy as np

from msmodels.descriptors.descriptor import grey, shared


def small_greys(images: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
    """The brightness of each image, (rows, columns), with its longer side at most ``side``."""
    return [_shrunk(image, side) for image in shared(images, _greys)]


def contrasts(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from its image's background, and that background: the median of the border."""
    borders = np.hstack([stack[:, 0], stack[:, -1], stack[..., 0], stack[..., -1]])
    backgrounds = np.sort(borders)[:, borders.shape[1] // 2]
    return np.abs(stack - backgrounds[:, None, None]), backgrounds


def _greys(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    return list(map(grey, images))


def _shrunk(image: np.ndarray, side: int) -> np.ndarray:
    # OpenCV halves an image far faster than it averages over other ratios.
    while max(image.shape) >= 2 * side and min(image.shape) > 1:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    if max(image.shape) <= side:
        return image
    return cv2.resize(
        image, [max(1, round(length * side / max(image.shape))) for length in image.shape[::-1]]
    )
