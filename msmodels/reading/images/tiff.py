"""TIFF files: their pages as depth or channels, and their samples as colours or measurements."""

import math
import operator
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from msmodels.errors import InputError
from msmodels.imaging.limits import check_size
from msmodels.imaging.origin import SlideOrigin
from msmodels.imaging.pixels import is_grey_as_rgb
from msmodels.reading.finding.part import Part
from msmodels.reading.images import regions, tiff_metadata
from msmodels.reading.images.palettes import is_tint
from msmodels.reading.images.raster import ORIENTATION_TAG, Pages, Raster, channel_end
from msmodels.reading.images.regions import OpenFile
from msmodels.reading.images.series import Series, image_shape, in_order, only_part
from msmodels.reading.images.tiff_series import (
    as_series,
    check_rest_are_previews,
    image_series,
    open_series,
    unmarked_series,
)
from msmodels.threads import thread_count

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_INKS: dict[int, Literal["black", "cmyk"]] = {PHOTOMETRIC.MINISWHITE: "black", PHOTOMETRIC.SEPARATED: "cmyk"}
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_COLOURS = (*_GREYS, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)
_READ_AHEAD_BYTES = 1 << 24


def tiff_raster(path: Path, part: Part | None, pages: Pages, default_pages: Pages) -> Raster:
    """Its values are lazy if they are many, or only some of the file's."""
    with tifffile.TiffFile(path) as tiff:
        images = image_series(tiff)
        found = list(map(as_series, images))
        part = part or only_part(path, found, pages or default_pages)
        parts, series = images[part.series], found[part.series]
        page = parts[0].keyframe
        _check_colours(page)
        axes = _axes(tiff, series, pages or default_pages)
        roles = replace(series, axes=axes).roles(part.position, pages, default_pages)
        *grid, channels = image_shape(series.shape, roles)
        orientation = page.tags.valueof(ORIENTATION_TAG, 1)
        is_large = math.prod(grid) > regions.MOST_PIXELS_READ_WHOLE
        is_pyramid = len(series.levels) > 1 and not unmarked_series(tiff, parts)
        is_plain = orientation not in range(2, 9) and not unmarked_series(tiff, parts)
        check_size(grid, channels, by_region=is_plain)
        _check_complete(tiff, parts)
        if part.position or (is_plain and (is_large or is_pyramid)):
            levels = OpenFile(open_series, path).levels(part.series, roles, part.position)
        else:
            levels = {1: in_order(_read_whole(tiff, parts), roles)}
        values = levels.pop(1) if is_plain else np.asarray(levels[1])
        spacing, unit = tiff_metadata.pixel_size(tiff, parts[0], len(grid))
        narrow = values.dtype.kind == "u" and page.bitspersample < 8 * values.dtype.itemsize
        names = tiff_metadata.channel_names(tiff, parts[0], channels)
        interleaved = channels == page.samplesperpixel and "CY" not in axes
        told = pages or (default_pages if tiff.is_shaped else None)
        alpha = _alpha(tiff, page) if interleaved and told in (None, "depth") else None
        separate = channels > 1 and (not interleaved or (page.photometric in _GREYS and not alpha))
        palette = _palette(tiff, page)
        return Raster(
            values,
            white=2**page.bitspersample - 1 if narrow else None,
            palette=palette,
            is_lut=palette is not None and _is_lut(tiff, palette, separate=separate),
            # ImageJ writes its inverting LUT as white-is-zero.
            ink=None if tiff.is_imagej and page.photometric in _GREYS else _INKS.get(page.photometric),
            alpha=alpha,
            lossy=page.compression in _JPEG,
            orientation=orientation,
            spacing=spacing,
            unit=unit,
            nodata=tiff_metadata.nodata_value(page),
            channel_names=names if separate or (channels == 1 and names[0]) else None,
            geo_tags=tiff_metadata.geo_tags(page),
            coarser=levels if is_plain else {},
            origin=SlideOrigin()
            if is_plain and ((is_pyramid and (page.is_tiled or tiff.is_ome)) or page.is_svs)
            else None,
        )


def _read_whole(tiff: tifffile.TiffFile, parts: list[Any]) -> np.ndarray:
    values = np.empty((len(parts), *parts[0].shape), parts[0].dtype)
    for part, out in zip(parts, values, strict=True):
        part.asarray(out=out, maxworkers=thread_count(), buffersize=_READ_AHEAD_BYTES)
    check_rest_are_previews(tiff, parts, values)
    return values


def _axes(tiff: tifffile.TiffFile, series: Series, pages: Pages) -> str:
    """The axes of a series. Where tifffile stored a bare array, they are its guess, and ``pages`` decides."""
    if tiff.is_shaped and pages:
        # It stores three or four planes as colours.
        if series.axes == "ISYX":
            return "IZYX" if pages == "depth" else "ICYX"
        if series.axes == "IQYX" and pages != "depth" and channel_end(series.shape[1:], pages) == "last":
            return "IYXS"
    return series.axes


def _check_colours(page: Any) -> None:
    # The JPEG decoder turns YCbCr into RGB by itself.
    if page.photometric not in _COLOURS and (
        page.photometric != PHOTOMETRIC.YCBCR or page.compression not in _JPEG
    ):
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"The TIFF's colours are coded as {name}. Save it as RGB or grey.")


def _check_complete(tiff: tifffile.TiffFile, parts: list[Any]) -> None:
    """tifffile reads a truncated file without an error, giving fewer pages or black ones."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    pointer = file.read(tiff.tiff.offsetsize)
    chain_ends = len(pointer) == tiff.tiff.offsetsize and (
        struct.unpack(tiff.tiff.offsetformat, pointer)[0] < file.size
    )
    planes = sum(
        math.prod(part.shape) // (part.keyframe.imagelength * part.keyframe.imagewidth) for part in parts
    )
    if tiff.is_ome and any(page is None for page in parts[0].pages):
        raise InputError(
            "Some planes are missing: the file is truncated, or others of its set are not beside it."
        )
    promised_planes = (tiff.imagej_metadata or {}).get("images", 0)
    if (
        not chain_ends
        or planes < promised_planes
        or not all(_is_stored(page) for part in parts for page in part.pages)
    ):
        raise InputError("The file is truncated: some of its pixels are missing.")


def _is_stored(page: Any) -> bool:
    if page is None or len(page.dataoffsets) < math.prod(page.keyframe.chunked):
        return False
    return max(map(operator.add, page.dataoffsets, page.databytecounts)) <= page.parent.filehandle.size


def _palette(tiff: tifffile.TiffFile, page: Any) -> np.ndarray | None:
    # In ImageJ's files a palette only tints measurements for display.
    if page.photometric != PHOTOMETRIC.PALETTE or tiff.is_imagej:
        return None
    colours = page.colormap.T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _is_lut(tiff: tifffile.TiffFile, palette: np.ndarray, *, separate: bool) -> bool:
    """OME files hold measurements, and so do separate channels, which cannot each be a colour."""
    return tiff.is_ome or is_tint(palette) or (separate and not is_grey_as_rgb(palette[None]))


def _alpha(tiff: tifffile.TiffFile, page: Any) -> Literal["straight", "premultiplied"] | None:
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        return "premultiplied"
    # tifffile calls the last of any four channels alpha. Past 8 bits, or as planes, they are measurements.
    guessed = tiff.is_shaped and (page.bitspersample > 8 or page.planarconfig == PLANARCONFIG.SEPARATE)
    if page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and not guessed:
        return "straight"
    return None
