"""Pixels that are left out although no file declares it: blank ones, and those outside a region."""

from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.imaging.large.lazy import LazyArray, Region, is_lazy
from msmodels.imaging.nodata.filling import fill, read_for_filling
from msmodels.imaging.picture import Picture

BLANK_LEFT_OUT = "blank border or corner left out"

_WHOLE_CLASS = 0.98


def without_blank(picture: Picture) -> Picture:
    """The picture with any blank border or corner as missing pixels, and with its ``content``."""
    from msmodels.imaging.nodata.blank_borders import blank_pixels

    if is_lazy(picture.pixels):
        return picture if picture.nodata is not None else _lazily_without_blank(picture)
    if picture.nodata is None:
        if (blank := blank_pixels(picture.pixels)) is None:
            return picture
        pixels = picture.pixels.copy()
        fill(pixels, blank)
        picture = replace(picture, pixels=pixels, nodata=blank, notes=(*picture.notes, BLANK_LEFT_OUT))
    return replace(picture, content=_box_around_data(np.asarray(picture.nodata)))


def trimmed(picture: Picture, labels: np.ndarray) -> tuple[Picture, Region]:
    """A training image without its blank border, and the box that is left of it. ``labels`` may hold −1.

    It stays as it is if the blank part is a class of its own, such as the ground behind a cut-out.
    """
    found = picture if picture.content else without_blank(picture)
    if found.content is None or found.nodata is None:
        return picture, ()
    values, counts = np.unique(labels[found.nodata], return_counts=True)
    commonest = values[counts.argmax()]
    is_class = commonest >= 0 and counts.max() >= _WHOLE_CLASS * np.count_nonzero(labels == commonest)
    if is_class and picture.nodata is None:
        return picture, ()
    pixels, nodata = np.ascontiguousarray(found.pixels[found.content]), found.nodata[found.content]
    return replace(found, pixels=pixels, nodata=nodata if nodata.any() else None, content=None), found.content


def missing_outside_region(picture: Picture) -> Picture:
    """The pixels outside the picture's ``region`` keep their values, as context for those inside."""
    region, nodata = picture.region, picture.nodata
    if region is None:
        return picture

    def missing(part: Region) -> np.ndarray:
        outside = ~region[part]
        return outside if nodata is None or outside.all() else outside | nodata[part]

    lazy: Any = LazyArray(region.shape, bool, missing)
    return replace(picture, nodata=lazy if is_lazy(picture.pixels) else np.asarray(lazy))


def _box_around_data(missing: np.ndarray) -> Region | None:
    """A volume keeps all its planes."""
    flat = np.logical_and.reduce(missing.reshape(-1, *missing.shape[-2:]))
    rows, columns = (np.flatnonzero(~flat.all(axis=axis)).tolist() for axis in (1, 0))
    if not rows or not missing.any():
        return None
    planes = (slice(0, length) for length in missing.shape[:-2])
    return *planes, slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _lazily_without_blank(picture: Picture) -> Picture:
    """The overview shows roughly where the blank parts are. There, every pixel of their colour is blank."""
    from scipy.ndimage import maximum_filter

    from msmodels.imaging.nodata.blank_borders import blank_pixels

    stored: Any = picture.pixels
    overview, step, grid = stored.overview, stored.step, stored.shape[:-1]
    if len(grid) > 2 or (roughly := blank_pixels(overview)) is None:
        return picture
    box = _box_around_data(roughly) or ()
    if any(blank_pixels(_with_edges(stored, side, axis)) is None for axis, side in enumerate(box)):
        return picture
    colour, near = overview.reshape(-1, overview.shape[-1])[roughly.argmax()], maximum_filter(roughly, 3)

    def is_near(part: Region) -> np.ndarray:
        rows, columns = (np.arange(side.start, side.stop) // step for side in part)
        return near.take(rows, axis=0).take(columns, axis=1)

    def missing(part: Region) -> np.ndarray:
        found = is_near(part)
        return found & (stored[part] == colour).all(axis=-1) if found.any() else found

    def filled(part: Region) -> np.ndarray:
        if not is_near(part[:2]).any():
            return stored[part]
        outer = read_for_filling(part[:2], grid)
        values = stored[outer].copy()
        fill(values, is_near(outer) & (values == colour).all(axis=-1))
        inner = (
            slice(own.start - at.start, own.stop - at.start) for own, at in zip(part, outer, strict=False)
        )
        return values[*inner, part[-1]]

    pixels: Any = LazyArray(stored.shape, stored.dtype, filled, stored.cost)
    nodata: Any = LazyArray(grid, bool, missing, stored.cost)
    pixels.overview = overview.copy()
    fill(pixels.overview, roughly)
    return replace(picture, pixels=pixels, nodata=nodata, notes=(*picture.notes, BLANK_LEFT_OUT))


def _with_edges(pixels: Any, inside: slice, axis: int) -> np.ndarray:
    """The overview, with the rows or columns that it skips where a border meets ``inside``."""
    step, parts = pixels.step, np.split(pixels.overview, [inside.start, inside.stop], axis)
    for at, end in ((2, inside.stop), (1, inside.start)):
        if 0 < end < pixels.overview.shape[axis]:
            index = [slice(None, None, step)] * 2
            index[axis] = slice((end - 1) * step + 1, end * step)
            parts.insert(at, pixels[*index])
    return np.concatenate(parts, axis)
