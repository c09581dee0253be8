"""Masks that give each object a number of its own."""

import numpy as np
import skimage.measure

from msmodels.errors import InputError
from msmodels.imaging.pixels import mapped
from msmodels.reading.masks.values import REST, Value, parse_classes

OBJECT = 1
"""The class of every object. The background's is 0."""

_MOST_PIECES = 2  # For each number, on average. An object that lies behind another may be in pieces.


def object_classes(items: tuple[str, ...]) -> dict[str, tuple[Value, ...]]:
    """The values of the background and of the objects, which ``--classes`` may give."""
    classes = parse_classes(items) or {"background": (0,), "object": (REST,)}
    names = sorted(classes, key=lambda name: name.lower() != "background")
    if len(names) != 2 or names[0].lower() != "background":
        raise InputError(
            "With --instances, --classes names the background and one kind of object, as in background=0 "
            "cell=rest. To tell kinds of object apart, use predict --classify."
        )
    return {name: classes[name] for name in names}


def object_numbers(positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A numbered mask, from each pixel's position among a file's values and the class of each value."""
    numbers = np.where(labels == OBJECT, np.cumsum(labels == OBJECT), labels).astype(np.int32)
    return with_own_numbers(mapped(numbers.take, positions, np.int32))


def with_own_numbers(mask: np.ndarray) -> np.ndarray:
    """A numbered mask as int32, with its objects numbered from 1 in the order of their first pixels.

    If numbers are reused, as in a black and white mask, each connected region of one number is an object.
    """
    inside = mask > 0
    regions, count = skimage.measure.label(mask * inside, return_num=True)
    values, firsts, positions = np.unique(mask[inside], return_index=True, return_inverse=True)
    reused = len(values) == 1 or count > _MOST_PIECES * len(values)
    result = np.minimum(mask, 0).astype(np.int32)
    result[inside] = regions[inside] if reused else firsts.argsort().argsort()[positions] + 1
    return result
