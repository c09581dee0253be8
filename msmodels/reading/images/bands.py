"""A large TIFF as a `BandedPicture`."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from msmodels.errors import InputError
from msmodels.imaging.banded import OVERVIEW_SIDE, Band, BandedPicture
from msmodels.imaging.picture import Picture
from msmodels.reading.formats import image_format, naming_file
from msmodels.reading.images import canonical, read_image, shown, with_overrides
from msmodels.reading.images.raster import Pages
from msmodels.reading.images.tiff import decode_tiff
from msmodels.reading.images.tiff_rows import rows_at_once
from msmodels.reading.images.tiff_series import image_series
from msmodels.reading.settings import ImageReading

MOST_PIXELS_READ_WHOLE = 2**25
_BAND_ROWS = 256


def read_banded(
    path: str | Path,
    reading: ImageReading = ImageReading(),  # noqa: B008
    default_pages: Pages = None,
) -> Picture:
    """`read_image`, but a large TIFF whose rows can be read separately gives a `BandedPicture`."""
    path = Path(path)
    with naming_file(path):
        layout = _layout(path)
    if layout is None:
        return read_image(path, reading, default_pages)
    shape, tall = layout
    step = math.ceil(max(shape) / OVERVIEW_SIDE)
    metadata: list[Picture] = []
    kept: dict[int, Band] = {}

    def decoded(number: int) -> Band:
        raster = decode_tiff(path, reading.pages, default_pages, slice(number * tall, (number + 1) * tall))
        if raster.values.ndim != 3:
            raise InputError("The image is a volume, and a map needs a flat image.")
        picture = shown(raster)
        metadata[:] = [picture]
        if picture.pixels.dtype.kind == "f" and not np.isfinite(picture.pixels).all():
            canonical(picture)  # It gives the usual refusal.
        return Band(picture.pixels, picture.nodata)

    def band(rows: slice) -> Band:
        """The blocks of one call are kept for the next, which usually overlaps it."""
        nonlocal kept
        top, bottom, _ = rows.indices(shape[0])
        with naming_file(path):
            kept = {n: kept.get(n) or decoded(n) for n in range(top // tall, math.ceil(bottom / tall))}
        return _joined(
            [_part(own, slice(max(0, top - n * tall), bottom - n * tall)) for n, own in kept.items()]
        )

    with naming_file(path):
        stored, nodata = _joined(
            [
                _joined([_part(decoded(n), slice(-n * tall % step, None, step), slice(None, None, step))])
                for n in range(math.ceil(shape[0] / tall))
            ]
        )
        overview = with_overrides(canonical(replace(metadata[0], pixels=stored, nodata=nodata)), reading)
    return BandedPicture.around(overview, shape=shape, step=step, band=band, stored=stored)


def _layout(path: Path) -> tuple[tuple[int, int], int] | None:
    """The rows and columns of a file that is worth reading in blocks, and the rows of each block."""
    if image_format(path) != "TIFF":
        return None
    with tifffile.TiffFile(path) as tiff:
        parts = image_series(tiff)
        shape = parts[0].keyframe.imagelength, parts[0].keyframe.imagewidth
        rows = rows_at_once(tiff, parts) if math.prod(shape) > MOST_PIXELS_READ_WHOLE else None
    return (shape, rows * math.ceil(_BAND_ROWS / rows)) if rows else None


def _part(band: Band, *index: slice) -> Band:
    return Band(band.pixels[index], None if band.nodata is None else band.nodata[index])


def _joined(bands: list[Band]) -> Band:
    """A copy of the bands, one below another."""
    pixels = np.concatenate([band.pixels for band in bands])
    if all(band.nodata is None for band in bands):
        return Band(pixels, None)
    missing = [np.zeros(own.shape[:2], bool) if nodata is None else nodata for own, nodata in bands]
    return Band(pixels, np.concatenate(missing))
