"""Which of the series in a TIFF are its image, and whether the others are only previews of it."""

import math
import re
from typing import Any, NoReturn

import numpy as np
import tifffile

from msmodels.errors import InputError, some
from msmodels.imaging.limits import check_size

_PREVIEW_NAME = re.compile(r"(thumbnail|label|macro|map)( image)?", re.IGNORECASE)
# For these kinds, tifffile takes any page of half the size for a level of a pyramid.
_GUESSED_PYRAMIDS = ("generic", "shaped")
_COMPARED_SIDE = 16
_LEAST_CORRELATION = 0.9


def image_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The series that make up the image: the largest, or one a page where pages were appended."""
    if not tiff.series:
        raise InputError("The file is truncated: it has no pages.")
    largest = max(map(_area, tiff.series))
    parts = [series for series in tiff.series if _area(series) == largest]
    kinds = {(part.shape, part.axes, part.dtype, part.keyframe.photometric) for part in parts}
    if len(kinds) != 1 or (len(parts) > 1 and tiff.is_ome):
        _refuse(parts)
    return parts


def check_rest_are_previews(tiff: tifffile.TiffFile, parts: list[Any], values: np.ndarray) -> None:
    """Refuse a file with a smaller series that is neither marked as a preview nor shows the same picture.

    ``values`` are those of ``parts``, stacked.
    """
    others = [
        level for level in unmarked_series(tiff, parts) if not _is_smaller_copy(level, parts[0], values)
    ]
    if others:
        _refuse([parts[0], *others])


def unmarked_series(tiff: tifffile.TiffFile, parts: list[Any]) -> list[Any]:
    """The smaller series that the file does not mark as previews."""
    return [
        level
        for series in tiff.series
        for level in (series.levels if series.kind in _GUESSED_PYRAMIDS else [series])
        if _area(level) < _area(parts[0]) and not _is_marked_as_preview(level)
    ]


def _grid(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _area(series: Any) -> int:
    return math.prod(_grid(series))


def _is_marked_as_preview(series: Any) -> bool:
    page = series.keyframe
    return bool(page.is_reduced or page.is_subifd or _PREVIEW_NAME.fullmatch(series.name or ""))


def _is_smaller_copy(small: Any, large: Any, values: np.ndarray) -> bool:
    scale = math.sqrt(_area(small) / _area(large))
    same_proportions = np.abs(np.multiply(_grid(large), scale) - _grid(small)).max() <= 1
    if not (scale and same_proportions) or _planes(small) > len(values) * _planes(large):
        return False
    check_size(_grid(small), small.keyframe.samplesperpixel)
    # The cells are whole pixels of the small image, so that both images are cut at the same places.
    cuts = [np.linspace(0, side, min(side, _COMPARED_SIDE) + 1).round()[1:-1] / side for side in _grid(small)]
    with np.errstate(all="ignore"):
        means = _cell_means(small.asarray(), small.axes, cuts), _cell_means(values, "I" + large.axes, cuts)
        return bool(np.allclose(*means) or np.corrcoef(*means)[0, 1] >= _LEAST_CORRELATION)


def _planes(series: Any) -> int:
    return series.size // (_area(series) * series.keyframe.samplesperpixel)


def _cell_means(values: np.ndarray, axes: str, cuts: list[np.ndarray]) -> list[float]:
    """The mean over all planes and channels between the ``cuts``, which are shares of each side."""
    image = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (0, 1))
    down, across = (np.rint(cuts[axis] * image.shape[axis]).astype(int) for axis in (0, 1))
    return [cell.mean(dtype=float) for strip in np.split(image, down) for cell in np.split(strip, across, 1)]


def _refuse(images: list[Any]) -> NoReturn:
    names = [f"{each.name or ''} {'×'.join(map(str, each.shape))}".strip() for each in images]
    raise InputError(
        f"The file holds {len(images)} separate images ({some(names, 4)}). Save each in a file of its own."
    )
