"""Reading an image at a lower resolution than its file's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.large.lazy import LazyArray, block_means
from msmodels.imaging.lengths import MICROMETRES, parse_resolution
from msmodels.imaging.picture import Picture
from msmodels.reading.images.geo_tags import reduced_tags


def reduction_for(picture: Picture, resolution: str | None) -> int:
    """The whole factor that comes nearest to the setting. An image is never enlarged."""
    size, unit = parse_resolution(resolution or "1")
    if unit:
        if not (picture.spacing and picture.unit):
            raise InputError(
                f"The file gives no pixel size, so it cannot be read at {resolution}, as --resolution asks "
                "here or did in training. Pass --pixel-size, or a fraction such as --resolution 1/4 or 1."
            )
        own = math.sqrt(math.prod(picture.spacing[-2:])) * MICROMETRES[picture.unit]
        size *= MICROMETRES[unit] / own
    factor = max(1, round(size))
    if factor > min(picture.pixels.shape[-3:-1]):
        raise InputError(f"At --resolution {resolution}, which is 1/{factor}, the image has no pixels left.")
    return factor


def reduced(level: Picture, level_factor: int, factor: int) -> Picture:
    """The image with ``factor`` times fewer rows and columns, averaged from one ``level`` of its pyramid.

    The spacing and the position on the map that come with the level are those of the full resolution.
    """
    *planes, rows, columns, channels = level.pixels.shape
    rest, spacing = factor // level_factor, level.spacing
    grid = (*planes, rows // rest, columns // rest)
    return replace(
        level,
        pixels=block_means(level.pixels, rest, (*grid, channels)),
        nodata=None if level.nodata is None else _any_in_block(level.nodata, rest, grid),
        spacing=spacing and (*spacing[:-2], *(step * factor for step in spacing[-2:])),
        geo_tags=reduced_tags(level.geo_tags, factor),
        downsample=factor,
        notes=(*level.notes, f"read at 1/{factor} of the file's resolution"),
    )


def sampled(pixels: np.ndarray, step: float, counts: Sequence[int]) -> np.ndarray:
    """So many rows and columns that lie ``step`` apart, which need not be a whole number."""
    stride = int(step)
    values = pixels[..., ::stride, ::stride, :]
    rows, columns = (np.rint(np.arange(count) * step / stride).astype(int) for count in counts)
    return values.take(rows, axis=-3, mode="clip").take(columns, axis=-2, mode="clip")


def _any_in_block(missing: np.ndarray, factor: int, grid: tuple[int, ...]) -> Any:
    marks = LazyArray(
        (*missing.shape, 1), np.float32, lambda at: missing[at[:-1]][..., None].astype(np.float32)
    )
    shares = block_means(marks, factor, (*grid, 1))
    return LazyArray(grid, bool, lambda region: shares[*region, 0] > 0)
