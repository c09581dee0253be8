"""The images and masks that a user gives as arrays, checked and with their classes numbered."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import SAME_UNIT
from msmodels.imaging.groups import Column
from msmodels.imaging.image_set import InMemoryImages
from msmodels.imaging.limits import MAX_MASK_CLASSES
from msmodels.imaging.nodata.missing import trimmed
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels, mapped, slabs
from msmodels.imaging.samples import Sample, samples_of
from msmodels.stacking.geometry import Spacing, check_spacing

Image = ArrayLike | Picture


def masked_images(
    images: Sequence[Image],
    masks: Sequence[ArrayLike],
    groups: Column | None = None,
    spacing: Spacing | Sequence[Spacing] = None,
    n_jobs: int | None = None,
) -> InMemoryImages:
    """The arguments of a segmenter's ``fit`` as a set of images."""
    pictures, checked = zip(*starmap(without_blank_border, paired(images, masks)), strict=True)
    classes = classes_of(checked)

    def with_mask(sample: Sample[np.ndarray], position: int) -> list[Sample[np.ndarray]]:
        numbers = class_numbers(checked[position], classes)
        return [sample.with_mask(numbers, class_sizes([numbers], len(classes)))]

    spaced = list(map(with_spacing, pictures, spacing_of_each(spacing, len(pictures))))
    return InMemoryImages.of(samples_of(spaced, groups, with_mask, n_jobs), classes)


def without_blank_border(picture: Picture, mask: np.ndarray) -> tuple[Picture, np.ndarray]:
    picture, box = trimmed(picture, mask)
    return picture, mask[box] if picture.nodata is None else np.where(picture.nodata, np.int8(-1), mask[box])


def with_spacing(picture: Picture, spacing: Spacing) -> Picture:
    if spacing is None:
        return picture
    return replace(picture, spacing=tuple(check_spacing(spacing, picture.pixels.ndim - 1)), unit=SAME_UNIT)


def spacing_of_each(spacing: Any, count: int) -> Sequence[Spacing]:
    if spacing is None or np.isscalar(spacing) or all(isinstance(size, Real) for size in spacing):
        return [spacing] * count
    if len(spacing) != count:
        raise InputError(f"There are {len(spacing)} spacings for {count} images.")
    return spacing


def classes_of(masks: Sequence[np.ndarray]) -> np.ndarray:
    """The distinct labels of all the masks, in order."""
    classes = np.unique(np.concatenate(list(map(_values, masks))))
    if len(classes) > MAX_MASK_CLASSES:
        raise InputError(
            f"The masks hold {len(classes)} values, and the limit is {MAX_MASK_CLASSES} classes. If "
            "they number separate objects, merge those into one class, as with `mask > 0`."
        )
    return classes


def paired(images: Sequence[Any], masks: Sequence[Any]) -> list[tuple[Picture, np.ndarray]]:
    """Each image with canonical pixels, and its mask, whose axes say whether the image is a volume."""
    if len(images) != len(masks) or not len(images):
        raise InputError(
            f"There are {len(images)} images and {len(masks)} masks. Give a list of each, alike."
        )
    pairs = []
    for number, (given, mask) in enumerate(zip(images, map(np.asarray, masks), strict=True)):
        picture = given if isinstance(given, Picture) else Picture(np.asarray(given))
        image = picture.pixels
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
        check_whole_numbers(mask, number)
        if picture.nodata is not None:
            mask = np.where(picture.nodata, np.int8(-1), mask)
        pixels = as_pixels(image, volume=mask.ndim == 3, keep_channels=bool(picture.channel_names))
        pairs.append((replace(picture, pixels=pixels), mask))
    return pairs


def check_whole_numbers(mask: np.ndarray, number: int) -> None:
    if mask.dtype.kind not in "biuf" or (mask.dtype.kind == "f" and (mask != np.round(mask)).any()):
        raise InputError(f"Mask {number} must hold whole numbers, with -1 where a pixel is unlabelled.")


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
    """How many pixels each class has in masks of class numbers. Numbered objects are all of the last."""
    parts = (np.minimum(mask[slab], n_classes - 1).ravel() + 1 for mask in masks for slab in slabs(mask))
    return np.sum([np.bincount(part, minlength=n_classes + 1)[1:] for part in parts], axis=0)


def _values(mask: np.ndarray) -> np.ndarray:
    """The distinct labels. Masks are made of long runs, so only the ends of runs need sorting."""
    parts = (mask[slab].ravel() for slab in slabs(mask))
    values = np.unique(np.concatenate([np.unique(np.append(p[:-1][p[1:] != p[:-1]], p[-1:])) for p in parts]))
    if len(values) and values[0] < -1:
        raise InputError(f"A mask holds {values[0]}. Classes are numbered from 0, and -1 is unlabelled.")
    return values[values >= 0]
