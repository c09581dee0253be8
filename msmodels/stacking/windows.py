"""Segmenting only the parts of an image that matter: inside its blank border, and around its region."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from msmodels.imaging.large.lazy import LazyArray, Region, is_lazy
from msmodels.imaging.large.workspace import current_workspace, working_in
from msmodels.imaging.picture import Picture
from msmodels.scale_space.boxes import Box, extent, part_in, strips, whole, within
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.lighting import gain
from msmodels.stacking.model import Model
from msmodels.stacking.segmentation import most_likely
from msmodels.stacking.tiling.storage import allocate, release
from msmodels.stacking.tiling.tiled_image import TiledImage

Shifts = tuple[float, ...]
Apply = Callable[[Model, TiledImage, Shifts], tuple[np.ndarray, Shifts]]
"""Gives an image's maps and shifts, which it chooses if it is given none."""

_CELL = 64
_MARGIN_CELLS = 3
_MOST_PIXELS_WHOLE = 2**20  # In one plane. Little is saved on a smaller image.
_MOST_PIXELS_LOADED = 2**25
_STRIP_PIXELS = 2**22


def maps_where_wanted(
    model: Model, picture: Picture, apply: Apply, shifts: Shifts, background: int | None, n_jobs: int | None
) -> tuple[np.ndarray, Shifts]:
    """The maps of a picture that has a ``content`` or a ``region``, and the shifts that were applied.

    Missing pixels get the ``background`` class or, without one, the commonest.
    """
    shape = (1, *picture.pixels.shape[:-1])[-3:]
    frame = (slice(0, 1), *picture.content)[-3:] if picture.content else whole(shape)
    windows, exposure = [frame], None
    is_large = math.prod(extent(frame)[1:]) > _MOST_PIXELS_WHOLE
    uses_frame = len(model.cascades) > 1 and model.geometry.frames_like(extent(frame))
    if picture.region is not None and is_large and not uses_frame:
        windows = _windows(picture.region, frame)
        # A window has the exposure of the whole image, and no frame of its own.
        exposure = gain(TiledImage(_cropped(picture.pixels, frame), model.normalization, ()), model.exposure)
        model = replace(model, cascades=model.cascades[:1], framed_alike=False)

    n_classes = model.cascades[0].n_classes
    maps, sizes = allocate((n_classes, *shape), np.uint16), np.zeros(n_classes, np.int64)
    for window in windows:
        with _own_workspace(window):
            image = model.tiled(_cropped(picture.pixels, window), picture.spacing, n_jobs)
            found, shifts = apply(model, image if exposure is None else replace(image, gain=exposure), shifts)
        for strip in strips(window, _STRIP_PIXELS):
            maps[:, *strip] = part = found[:, *within(strip, window)]
            sizes += np.bincount(most_likely(part[..., ::8]).ravel(), minlength=n_classes)
            release(maps, found)
    absent = np.zeros((n_classes, 1, 1, 1), np.uint16)
    absent[sizes.argmax() if background is None else background] = CERTAIN
    nodata: Any = picture.nodata
    for strip in strips(whole(shape), _STRIP_PIXELS):
        np.copyto(maps[:, *strip], absent, where=part_in(nodata, strip))
        release(maps)
    return maps, shifts


def _windows(region: Any, frame: Box) -> list[Box]:
    """Boxes that do not overlap, around the region and a margin, the largest first."""
    planes, rows, columns = frame
    marked = np.array(
        [
            np.logical_or.reduceat(
                region[..., top : min(top + _CELL, rows.stop), columns]
                .reshape(-1, extent(frame)[2])
                .any(axis=0),
                range(0, extent(frame)[2], _CELL),
            )
            for top in range(rows.start, rows.stop, _CELL)
        ]
    )
    marked = ndimage.maximum_filter(marked, 2 * _MARGIN_CELLS + 1)
    while not all(marked[box].all() for box in _boxes(marked)):
        for box in _boxes(marked):
            marked[box] = True
    windows = [(planes, *map(_in_pixels, box, (rows, columns))) for box in _boxes(marked)]
    return sorted(windows, key=lambda window: -math.prod(extent(window)))


def _boxes(marked: np.ndarray) -> Sequence[Box]:
    return ndimage.find_objects(ndimage.label(marked)[0])


def _in_pixels(cells: slice, side: slice) -> slice:
    return slice(side.start + cells.start * _CELL, min(side.start + cells.stop * _CELL, side.stop))


def _cropped(pixels: Any, box: Box) -> Any:
    box = box[1 - pixels.ndim :]
    if not is_lazy(pixels) or math.prod(extent(box)) <= _MOST_PIXELS_LOADED:
        return pixels[box]

    def read(part: Region) -> np.ndarray:
        moved = (slice(own.start + at.start, own.stop + at.start) for own, at in zip(part, box, strict=False))
        return pixels.read((*moved, part[-1]))

    return LazyArray((*extent(box), pixels.shape[-1]), pixels.dtype, read, pixels.cost)


def _own_workspace(window: Box) -> AbstractContextManager[None]:
    if (workspace := current_workspace()) is None:
        return nullcontext()
    return working_in(replace(workspace, folder=workspace.folder / f"{window[1].start}-{window[2].start}"))
