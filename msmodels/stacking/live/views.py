"""A view is the part of an image that someone is looking at."""

import math

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.picture import Picture
from msmodels.reading.images import loaded
from msmodels.scale_space.boxes import Box, Shape, extent, grow, whole, within
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.segmenter import MSSLSegmenter

View = tuple[slice, ...]
"""A slice for each of an image's (planes,) rows and columns."""

MOST_PIXELS_WHOLE = 2**21
"""A larger image is segmented only around the view."""

_MARGINS = (8, 128, 128)


def box_of(view: View | None, grid: Shape) -> Box:
    """A view of a grid as a box, with both ends on all three axes. None stands for all of it."""
    view = whole(grid) if view is None else view
    if len(view) != len(grid) or not all(isinstance(side, slice) for side in view):
        raise InputError(f"A view of this image is {len(grid)} slices, but this one is {view!r}.")
    ranges = [range(length)[side] for side, length in zip(view, grid, strict=True)]
    if not all(own and own.step == 1 for own in ranges):
        raise InputError(f"The view {view!r} has a step, or lies outside the image, whose shape is {grid}.")
    return (slice(0, 1), *(slice(own.start, own.stop) for own in ranges))[-3:]


def middle_of(view: View, most_pixels: int) -> View:
    """The view, with its longest sides cut at both ends until it has at most so many pixels."""
    sides = np.array(extent(view))
    while sides.prod() > most_pixels:
        sides[sides.argmax()] *= 0.9
    starts = [
        (side.start + side.stop - length) // 2 for side, length in zip(view, sides.tolist(), strict=True)
    ]
    return tuple(map(slice, starts, (starts + sides).tolist()))


def segment_view(segmenter: MSSLSegmenter, picture: Picture, view: View | None) -> Segmentation:
    """Part of a fitted segmenter's result. In a large image it sees only the view and a margin."""
    grid = picture.pixels.shape[:-1]
    shape, box = (1, *grid)[-3:], box_of(view, grid)
    is_whole = math.prod(grid) <= MOST_PIXELS_WHOLE or box == whole(shape)
    outer = whole(shape) if is_whole else grow(box, _MARGINS, shape)
    if is_whole:
        found = segmenter.segment(picture)
    else:
        found = segmenter.segment(loaded(picture, outer[-len(grid) :]), shift=0)
    maps = np.ascontiguousarray(found.maps[:, *within(box, outer)])
    return Segmentation(maps, found.classes, extent(box)[-len(grid) :], found.shifts)
