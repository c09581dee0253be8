"""TIFF files: their pages as depth or channels, their colours and their spacing."""

import math
import operator
import struct
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from msmodels.errors import InputError
from msmodels.reading.limits import check_size
from msmodels.reading.raster import ORIENTATION_TAG, Pages, Raster
from msmodels.threads import thread_count

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_INKS: dict[int, Literal["black", "cmyk"]] = {PHOTOMETRIC.MINISWHITE: "black", PHOTOMETRIC.SEPARATED: "cmyk"}
_COLOURS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, *_INKS)
_MICRONS = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_READ_AHEAD_BYTES = 1 << 24


def decode_tiff(path: Path, pages: Pages, default_pages: Pages) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        parts = _full_size_series(tiff)
        page = parts[0].keyframe
        _check_colours(page)
        shape = (len(parts), *parts[0].shape)
        # Unless told otherwise, tifffile stores a stack of three or four slices as colour planes.
        sliced = pages == "depth" and tiff.is_shaped and parts[0].axes == "SYX"
        roles = _roles("IZYX" if sliced else "I" + parts[0].axes, shape, pages, default_pages)
        lengths = {
            role: math.prod(n for n, r in zip(shape, roles, strict=True) if r == role) for role in "ZYXC"
        }
        grid = [lengths[role] for role in ("ZYX" if lengths["Z"] > 1 else "YX")]
        check_size(grid, lengths["C"])
        _check_complete(tiff, parts)

        values = np.empty(shape, parts[0].dtype)
        for part, out in zip(parts, values, strict=True):
            part.asarray(out=out, maxworkers=thread_count(), buffersize=_READ_AHEAD_BYTES)
        order = sorted(range(len(roles)), key=lambda axis: "ZYXC".index(roles[axis]))
        spacing, unit = _spacing(tiff, page, len(grid))
        narrow = values.dtype.kind == "u" and page.bitspersample < 8 * values.itemsize
        return Raster(
            values.transpose(order).reshape(*grid, lengths["C"]),
            bits=page.bitspersample if narrow else None,
            palette=_palette(tiff, page),
            ink=_INKS.get(page.photometric),
            alpha=_alpha(tiff, page)
            if pages != "channels" and lengths["C"] == page.samplesperpixel
            else None,
            lossy=page.compression in _JPEG,
            orientation=page.tags.valueof(ORIENTATION_TAG, 1),
            spacing=spacing,
            unit=unit,
            nodata=_nodata(page),
        )


def _full_size_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The series that make up the image: one, or one a page where pages were appended. Previews are left."""
    if not tiff.series:
        raise InputError("The file is truncated: it has no pages.")
    sizes = [series.keyframe.imagelength * series.keyframe.imagewidth for series in tiff.series]
    parts = [series for series, size in zip(tiff.series, sizes, strict=True) if 2 * size > max(sizes)]
    kinds = {(part.shape, part.axes, part.dtype, part.keyframe.photometric) for part in parts}
    if len(kinds) != 1 or (len(parts) > 1 and tiff.is_ome):
        raise InputError(f"The file holds {len(parts)} separate images. Save each in a file of its own.")
    return parts


def _check_colours(page: Any) -> None:
    # The JPEG decoder turns YCbCr into RGB by itself.
    if page.photometric not in _COLOURS and (
        page.photometric != PHOTOMETRIC.YCBCR or page.compression not in _JPEG
    ):
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"The TIFF's colours are coded as {name}. Save it as RGB or grey.")


def _check_complete(tiff: tifffile.TiffFile, parts: list[Any]) -> None:
    """tifffile makes the best of a file that is cut short, with fewer pages or black ones."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    pointer = file.read(tiff.tiff.offsetsize)
    chain_ends = len(pointer) == tiff.tiff.offsetsize and (
        struct.unpack(tiff.tiff.offsetformat, pointer)[0] < file.size
    )
    planes = sum(
        math.prod(part.shape) // (part.keyframe.imagelength * part.keyframe.imagewidth) for part in parts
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


def _roles(axes: str, shape: tuple[int, ...], pages: Pages, default_pages: Pages) -> str:
    """Z, Y, X or C for each axis. The setting decides a lone axis of pages, since metadata can be wrong."""
    paged = [axis for axis, length in zip(axes, shape, strict=True) if length > 1 and axis not in "YXS"]
    unknown = [axis for axis in paged if axis not in "ZC"]
    if len(unknown) > 1 or (unknown and "Z" in paged):
        raise InputError(
            f"The file has the axes {axes[1:]} of lengths {shape[1:]}: more than depth and channels. "
            "Save one file for each time point, with ImageJ or OME metadata."
        )
    if unknown and not (pages or default_pages):
        raise InputError(
            f"The file has {shape[axes.rindex(unknown[0])]} pages and does not say whether they are depth or "
            "channels. Pass --pages depth or --pages channels."
        )
    roles = {"Z": "Z", "Y": "Y", "X": "X"}
    for axis in paged if pages and len(paged) == 1 else unknown:
        roles[axis] = "Z" if (pages or default_pages) == "depth" else "C"
    return "".join(roles.get(axis, "C") for axis in axes)


def _palette(tiff: tifffile.TiffFile, page: Any) -> np.ndarray | None:
    # In ImageJ's files a palette only tints measurements for display.
    if page.photometric != PHOTOMETRIC.PALETTE or tiff.is_imagej:
        return None
    colours = page.colormap.T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _alpha(tiff: tifffile.TiffFile, page: Any) -> Literal["straight", "premultiplied"] | None:
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        return "premultiplied"
    # tifffile calls the last of any four channels alpha; past 8 bits they are measurements.
    if page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and not (tiff.is_shaped and page.bitspersample > 8):
        return "straight"
    return None


def _nodata(page: Any) -> float | None:
    try:
        return float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    except ValueError:
        return None


def _spacing(tiff: tifffile.TiffFile, page: Any, axes: int) -> tuple[tuple[float, ...] | None, str | None]:
    """The size of a pixel along each axis, and its unit. Dots per inch say nothing about the subject."""
    if tiff.is_ome:
        sizes = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")[0].attrib
        names = [f"PhysicalSize{axis}" for axis in "ZYX"[-axes:]]
        steps = [float(sizes.get(name, 0)) for name in names]
        units = [sizes.get(f"{name}Unit", "µm") for name in names]
    elif (imagej := tiff.imagej_metadata) and ("unit" in imagej or "spacing" in imagej):
        across, down = (1 / resolution if resolution else 0 for resolution in page.resolution)
        steps = [abs(float(imagej.get("spacing", 1))), down, across][-axes:]
        units = [imagej.get(name, imagej.get("unit", "pixel")) for name in ("zunit", "yunit", "unit")[-axes:]]
    else:
        return None, None
    if not all(0 < step < math.inf for step in steps):
        return None, None
    microns = [_MICRONS.get("µm" if unit in ("um", "micron", "\\u00B5m") else unit, 1.0) for unit in units]
    return tuple(step * size / microns[-1] for step, size in zip(steps, microns, strict=True)), str(units[-1])
