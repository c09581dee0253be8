"""The objects of a segmentation into classes: its connected regions, cut at their necks if asked."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import skimage.measure
from numpy.typing import ArrayLike
from scipy import ndimage

from msmodels.errors import InputError
from msmodels.scale_space.boxes import Box, part_in
from msmodels.stacking.geometry import Geometry, Spacing
from msmodels.stacking.objects.basins import basins
from msmodels.stacking.objects.numbering import Candidates
from msmodels.stacking.segmentation import Segmentation, shares
from msmodels.stacking.tiling.storage import release

_SMOOTHING = 1.0
_NECK_RATIO = 0.96
_DEPTH_OFFSET = 3  # Added to every depth, so that rough edges do not cut thin objects.
_SPECK_SHARE = 0.25
_SURE = 0.95

Classes = Callable[[Box], tuple[np.ndarray, np.ndarray]]
"""For a box: each pixel's class, which is 0 outside all objects, and that class's probability."""


def split_objects(
    foreground: ArrayLike, spacing: Spacing = None, min_pixels: int | None = None
) -> np.ndarray:
    """Number the objects of a mask, and separate those that touch.

    A region is cut wherever it has a neck, so this suits compact objects.

    Parameters
    ----------
    foreground : array
        A mask or a map of probabilities, with two or three axes.
    spacing : tuple, optional
        The size of a pixel along each axis.
    min_pixels : int, optional
        Smaller objects are dropped. By default, those under a quarter of the median size.

    Returns
    -------
    integer array
        The objects, numbered from 1.
    """
    values = np.asarray(foreground)
    if values.ndim not in (2, 3) or not values.size:
        raise InputError(f"A mask has two or three axes, but this one has the shape {values.shape}.")
    volume = values.reshape(-1, *values.shape[-2:])

    def classes_in(box: Box) -> tuple[np.ndarray, np.ndarray]:
        return (volume[box] > 0.5).view(np.uint8), np.minimum(volume[box], 1)

    depth_spacing = Geometry.of([values.shape], [spacing]).depth_spacing
    found = Candidates.find(volume.shape, partial(_cut_at_necks, classes_in, depth_spacing), depth_spacing)
    least = _least_pixels(found.table) if min_pixels is None else min_pixels
    return found.numbered(found.table["pixels"].to_numpy() >= least).reshape(values.shape)


def objects_of(
    segmentation: Segmentation,
    classes: Sequence[int],
    *,
    split: bool = False,
    min_pixels: int | None = None,
    nodata: np.ndarray | None = None,
    depth_spacing: float | None = None,
) -> np.ndarray:
    """A numbered image of the regions of these ``classes``. Pixels that touch at a corner are one region.

    With ``split`` it does for each class what `split_objects` does. ``nodata`` marks pixels of no object.
    """
    maps, shape = segmentation.maps, segmentation.shape
    numbers, wanted = segmentation.numbers.reshape(maps.shape[1:]), np.zeros(len(maps), np.uint8)
    wanted[list(classes)] = np.add(classes, 1)

    def classes_in(box: Box) -> tuple[np.ndarray, np.ndarray]:
        own = wanted.take(numbers[box])
        if nodata is not None:
            own[part_in(nodata, box)] = 0
        certainty = shares(maps[:, *box]).max(axis=0) if split else own
        release(maps, numbers)
        return own, certainty

    divide = partial(_cut_at_necks, classes_in, depth_spacing) if split else partial(_connected, classes_in)
    found = Candidates.find(numbers.shape, divide, depth_spacing)
    table, least = found.table, np.full(len(found.table), float(min_pixels or 0))
    if split and min_pixels is None:
        for _, own in table.groupby(numbers.take(table["first"].to_numpy())):
            least[own.index] = _least_pixels(own)
        release(numbers)
    return found.numbered(table["pixels"].to_numpy() >= least).reshape(shape)


def _connected(classes_in: Classes, box: Box) -> tuple[np.ndarray, np.ndarray]:
    classes, certainty = classes_in(box)
    return skimage.measure.label(classes), certainty


def _cut_at_necks(
    classes_in: Classes, depth_spacing: float | None, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """A watershed of each pixel's distance from the edge of its class."""
    classes, certainty = classes_in(box)
    numbers, sampling = np.zeros(classes.shape, np.int32), np.array([depth_spacing or 1, 1, 1])
    for number in np.flatnonzero(np.bincount(classes.ravel())[1:]) + 1:
        inside = classes == number
        depths = ndimage.distance_transform_edt(inside, sampling).astype(np.float32)
        heights = ndimage.gaussian_filter(depths, _SMOOTHING / sampling) + np.float32(_DEPTH_OFFSET)
        numbers[inside] = basins(heights, inside, _NECK_RATIO)[inside] + numbers.max()
    return numbers, certainty


def _least_pixels(objects: pd.DataFrame) -> float:
    """Specks may outnumber the objects, but are seldom sure, so the usual size is that of the sure ones."""
    sure = objects["peak"] >= _SURE * objects["peak"].max()
    return _SPECK_SHARE * float(objects["pixels"][sure].median())
