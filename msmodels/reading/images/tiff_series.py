"""Which of the series in a TIFF are its images, and whether the others are only previews of it."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import tifffile

from msmodels.errors import InputError, some
from msmodels.imaging.large.lazy import Region
from msmodels.imaging.limits import check_size
from msmodels.reading.images import regions
from msmodels.reading.images.series import Level, Series

_PREVIEW_NAME = re.compile(r"(thumbnail|label|macro|map)( image)?", re.IGNORECASE)
_UNNAMED = re.compile(r"(Image ?\d*)?")
# For these kinds, tifffile takes any page of half the size for a level of a pyramid.
_GUESSED_PYRAMIDS = ("generic", "shaped")
_COMPARED_SIDE = 16
_LEAST_CORRELATION = 0.9


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with tifffile.TiffFile(path) as tiff:
        yield [as_series(parts) for parts in image_series(tiff)]


def as_series(parts: list[Any]) -> Series:
    """One of the `image_series`. Its first axis runs over the ``parts``."""
    first = parts[0]
    depth = min(len(part.levels) for part in parts)
    levels = [_level([part.levels[number] for part in parts]) for number in range(depth)]
    files = [page.parent.filehandle.path for page in first.pages if page] if first.kind == "ome" else []
    name = "" if _UNNAMED.fullmatch(first.name or "") else first.name
    return Series(
        axes_of(first), levels, name, files=tuple(Path(path).resolve() for path in dict.fromkeys(files))
    )


def axes_of(series: Any) -> str:
    """Regions and the tiles of a mosaic are positions. So is a phase, which has the letter P already."""
    return "I" + series.axes.replace("R", "P").replace("M", "P")


def image_series(tiff: tifffile.TiffFile) -> list[list[Any]]:
    """The series of each image: one, or one a page where pages were appended."""
    if not tiff.series:
        raise InputError("The file is truncated: it has no pages.")
    largest = max(map(_area, tiff.series))
    parts = [series for series in tiff.series if _area(series) == largest]
    if tiff.is_ome:
        return [[series] for series in tiff.series if _area(series) == largest or _is_image(series, parts[0])]
    if len({(part.shape, part.axes, part.dtype, part.keyframe.photometric) for part in parts}) != 1:
        _refuse(parts)
    return [parts]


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
    if tiff.is_ome:
        return []
    return [
        level
        for series in tiff.series
        for level in (series.levels if _is_guessed_pyramid(series) else [series])
        if _area(level) < _area(parts[0]) and not _is_marked_as_preview(level)
    ]


def _level(parts: list[Any]) -> Level:
    first, page = parts[0], parts[0].keyframe
    is_plain = all(part.dataoffset is not None for part in parts)

    @cache
    def chunked(number: int) -> Any:
        import zarr

        # A level's own number 0 is that level. Several threads share the file.
        return zarr.open(parts[number].aszarr(level=0, maxworkers=1), mode="r")

    def read(position: tuple[int, ...], region: Region) -> np.ndarray:
        part = parts[position[0]]
        if not is_plain:
            return chunked(position[0])[region]
        # A map that stayed open would keep every page that was ever read in memory.
        file, dtype = part.keyframe.parent, np.dtype(part.keyframe.parent.byteorder + part.dtype.char)
        return np.memmap(file.filehandle.path, dtype, "r", part.dataoffset, part.shape)[region]

    sides = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
    chunks = None if is_plain else tuple(sides.get(axis, 1) for axis in "I" + first.axes)
    return Level.of_frames((len(parts), *first.shape), first.dtype, 1, read)._replace(chunks=chunks)


def _is_guessed_pyramid(series: Any) -> bool:
    """Smaller pages that are tiled are levels beyond doubt."""
    return series.kind in _GUESSED_PYRAMIDS and not all(level.keyframe.is_tiled for level in series.levels)


def _is_image(small: Any, large: Any) -> bool:
    """Whether a smaller series of an OME file is an image of its own. Old programs store levels so."""
    if _is_marked_as_preview(small):
        return False
    if not _has_proportions_of(small, large):
        return True
    fits_memory = large.size <= regions.MOST_PIXELS_READ_WHOLE
    return fits_memory and not _is_smaller_copy(small, large, large.asarray()[None])


def _has_proportions_of(small: Any, large: Any) -> bool:
    scale = math.sqrt(_area(small) / _area(large))
    return bool(scale and np.abs(np.multiply(_grid(large), scale) - _grid(small)).max() <= 1)


def _grid(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _area(series: Any) -> int:
    return math.prod(_grid(series))


def _is_marked_as_preview(series: Any) -> bool:
    page = series.keyframe
    return bool(page.is_reduced or page.is_subifd or _PREVIEW_NAME.fullmatch(series.name or ""))


def _is_smaller_copy(small: Any, large: Any, values: np.ndarray) -> bool:
    if not _has_proportions_of(small, large) or _planes(small) > len(values) * _planes(large):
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
