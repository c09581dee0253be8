"""The classes that the cascade learns from numbered masks: background, and each object's rim and core.

The cores of two objects never touch, and an object has one core whatever its shape.
"""

import numpy as np
from scipy import ndimage

from msmodels.scale_space.boxes import grow

BACKGROUND, RIM, CORE = PARTS = range(3)

_RIM_SHARE = 0.3  # Of the greatest depth in an object.
_WIDEST_RIM = 8  # Pixels, so that a large object's core still ends in sight of its outline.
_NARROWINGS = 5


def parts_of(objects: np.ndarray, depth_spacing: float | None = None) -> np.ndarray:
    """Each pixel's part as int8, for objects numbered from 1. Unlabelled pixels stay −1.

    ``depth_spacing`` is a volume's distance between planes, in pixels. Neither the edge of the image nor that
    of an unlabelled region is an outline.
    """
    parts = np.minimum(objects, RIM).astype(np.int8)
    sampling, margins = (depth_spacing or 1, 1, 1)[-objects.ndim :], (1,) * objects.ndim
    around = np.ones((3,) * objects.ndim, bool)
    for number, tight in enumerate(ndimage.find_objects(objects), 1):
        if tight is None:
            continue
        box = grow(tight, margins, objects.shape, margins)
        own = objects[box] == number
        free = own & ~ndimage.binary_dilation((objects[box] > 0) & ~own, around)
        parts[box][free & _deep(own, (objects[box] >= 0) & ~own, sampling)] = CORE
    return parts


def _deep(own: np.ndarray, outside: np.ndarray, sampling: tuple[float, ...]) -> np.ndarray:
    """An object less its rim, which is narrowed until it cuts no neck."""
    if not outside.any():
        return own
    depths, around = ndimage.distance_transform_edt(~outside, sampling) * own, np.ones((3,) * own.ndim)
    _, pieces = ndimage.label(own, around)
    widths = np.linspace(min(_RIM_SHARE * depths.max(), _WIDEST_RIM), 0, _NARROWINGS)
    return next(depths > width for width in widths if ndimage.label(depths > width, around)[1] <= pieces)
