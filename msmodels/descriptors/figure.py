"""A small copy of an image, and the figure that stands out in it from the ground."""

import cv2
import numpy as np

from msmodels.descriptors.descriptor import grey


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """The brightness of an image, (rows, columns), with its longer side at most ``side``."""
    image = grey(image)
    # OpenCV halves an image far faster than it averages over other ratios.
    while max(image.shape) >= 2 * side and min(image.shape) > 1:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    if max(image.shape) <= side:
        return image
    return cv2.resize(
        image, [max(1, round(length * side / max(image.shape))) for length in image.shape[::-1]]
    )


def ground(image: np.ndarray) -> float:
    """The median brightness along the image's border."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    border.partition(len(border) // 2)
    return float(border[len(border) // 2])
