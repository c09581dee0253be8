"""A user's arrays, checked and brought into the form that the training steps take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.limits import MAX_MASK_CLASSES
from msmodels.imaging.pixels import as_pixels, digest, mapped, slabs


@dataclass(frozen=True)
class Examples:
    """Canonical pixels, and masks that hold positions in ``classes``, or −1. They are in order of digest."""

    images: list[np.ndarray]
    masks: list[np.ndarray]
    classes: np.ndarray
    digests: list[str]
    order: list[int]

    @classmethod
    def of(cls, images: Sequence[Any], masks: Sequence[Any]) -> "Examples":
        """Images without a labelled pixel are left out, and ``order`` says where the others came from."""
        pairs = paired(images, masks)
        values = [_values(mask) for _, mask in pairs]
        classes = np.unique(np.concatenate(values))
        if len(classes) > MAX_MASK_CLASSES:
            raise InputError(
                f"The masks hold {len(classes)} values, and the limit is {MAX_MASK_CLASSES} classes. If "
                "they number separate objects, merge those into one class, as with `mask > 0`."
            )
        numbered = [class_numbers(mask, classes) for _, mask in pairs]
        digests = [(digest(image), digest(mask)) for (image, _), mask in zip(pairs, numbered, strict=True)]
        order = sorted((i for i, found in enumerate(values) if len(found)), key=digests.__getitem__)
        kept = [pairs[i][0] for i in order], [numbered[i] for i in order]
        return cls(*kept, classes, [digests[i][0] for i in order], order)


def paired(images: Sequence[Any], masks: Sequence[Any]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each image as canonical pixels, with its mask. The mask's axes say whether the image is a volume."""
    if len(images) != len(masks) or not len(images):
        raise InputError(
            f"There are {len(images)} images and {len(masks)} masks. Give a list of each, alike."
        )
    pairs = []
    for number, (image, mask) in enumerate(zip(images, map(np.asarray, masks), strict=True)):
        if mask.ndim == 3 and mask.shape[-1] == 1:
            mask = mask[..., 0]
        if mask.ndim not in (2, 3):
            raise InputError(f"Mask {number} has the shape {mask.shape}. Give a list of masks, even of one.")
        if mask.shape != np.shape(image)[: mask.ndim] or np.ndim(image) > mask.ndim + 1:
            raise InputError(
                f"Mask {number} has the shape {mask.shape} but its image has {np.shape(image)}, so the mask "
                "cannot belong to it."
            )
        if mask.shape[2:] == (3,) and np.ndim(image) == 3:
            raise InputError(f"Mask {number} is in colour. A mask holds one whole number for each pixel.")
        if mask.dtype.kind not in "biuf" or (mask.dtype.kind == "f" and (mask != np.round(mask)).any()):
            raise InputError(f"Mask {number} must hold whole numbers, with -1 where a pixel is unlabelled.")
        pairs.append((as_pixels(image, volume=mask.ndim == 3), mask))
    return pairs


def class_numbers(mask: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Positions in ``classes`` as int8: −1 for unlabelled, and ``len(classes)`` for any other value."""

    def numbers(part: np.ndarray) -> np.ndarray:
        result = np.full(part.shape, len(classes), np.int8)
        for number, value in enumerate(classes):
            result[part == value] = number
        result[part < 0] = -1
        return result

    return mapped(numbers, mask, np.int8)


def class_sizes(masks: Sequence[np.ndarray], n_classes: int) -> np.ndarray:
    """How many pixels each class has in masks of class numbers."""
    parts = (mask[slab].ravel() + 1 for mask in masks for slab in slabs(mask))
    return np.sum([np.bincount(part, minlength=n_classes + 1)[1:] for part in parts], axis=0)


def _values(mask: np.ndarray) -> np.ndarray:
    """The distinct labels. Masks are made of long runs, so only the ends of runs need sorting."""
    parts = (mask[slab].ravel() for slab in slabs(mask))
    values = np.unique(np.concatenate([np.unique(np.append(p[:-1][p[1:] != p[:-1]], p[-1:])) for p in parts]))
    if len(values) and values[0] < -1:
        raise InputError(f"A mask holds {values[0]}. Classes are numbered from 0, and -1 is unlabelled.")
    return values[values >= 0]
