"""Predicted labels, written as the training masks were, and maps of other values beside them."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from msmodels.atomic import replacing
from msmodels.imaging.lengths import MICROMETRES
from msmodels.imaging.origin import NiftiOrigin, SlideOrigin, ZarrOrigin
from msmodels.imaging.palette import CLASS_COLOURS
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.in_register import write_nifti, write_pyramid, write_zarr
from msmodels.reading.masks.strips import Layer
from msmodels.reading.masks.values import value_colour

RASTER_SUFFIXES = (".tif", ".nii.gz", ".zarr")

_LARGEST_PNG = 50_000_000
_DARKEST_VISIBLE = 64
_STRIP_ROWS = 256
_IMAGEJ_UNITS = {None: "pixel", "µm": "um", "Å": r"\u00C5"}  # Its description is ASCII.
_LARGEST_CLASSIC_TIFF = 2**32 - 2**26


def mask_suffix(coding: MaskCoding, shape: tuple[int, ...], like: Picture) -> str:
    """``.png`` for an ordinary picture whose values a PNG can hold, and otherwise the `raster_suffix`."""
    sample = _sample(coding)
    if sample.ndim == 2 and isinstance(like.origin, NiftiOrigin):
        return ".tif"
    fits = sample.dtype in (np.uint8, np.uint16) and not (like.geo_tags or like.origin)
    return ".png" if fits and len(shape) == 2 and math.prod(shape) <= _LARGEST_PNG else raster_suffix(like)


def raster_suffix(like: Picture) -> str:
    """Which of the `RASTER_SUFFIXES` the results for a picture have."""
    return {NiftiOrigin: ".nii.gz", ZarrOrigin: ".zarr"}.get(type(like.origin), ".tif")


def write_mask(path: Path, labels: np.ndarray, coding: MaskCoding, like: Picture) -> None:
    """Write class positions, (rows, cols) or (planes, rows, cols), to a path that ends in `mask_suffix`.

    The file gets the pixel size and the position on the map of the picture ``like``.
    """
    sample = _sample(coding)
    colour = sample.ndim == 2
    palette = _palette(coding) if not colour and sample.dtype == np.uint8 else None
    if path.suffix == ".png":
        image = Image.fromarray(coding.encode(labels))
        if palette is not None:
            image.putpalette(palette.tobytes())
        with replacing(path) as unfinished:
            image.save(unfinished, compress_level=3, dpi=_png_density(like.spacing, like.unit))
        return
    axes = dict(zip("ZYX"[-labels.ndim :], labels.shape, strict=True)) | ({"S": 3} if colour else {})
    options: dict[str, Any] = {"photometric": "rgb"} if colour else {}
    if palette is not None:
        options["colormap"] = palette.T * np.uint16(257)
    _write(path, Layer(lambda index: coding.encode(labels[index]), axes, sample.dtype), like, **options)


def write_numbers(path: Path, objects: np.ndarray, count: int, like: Picture) -> None:
    """Write an image of objects numbered up to ``count``, in 16 bits if those can hold it."""
    dtype = np.dtype(np.uint16 if count < 2**16 else np.uint32)
    axes = dict(zip("ZYX"[-objects.ndim :], objects.shape, strict=True))
    _write(
        path, Layer(lambda index: objects[index].astype(dtype), axes, dtype), like, photometric="minisblack"
    )


def write_maps(
    path: Path,
    rows: Callable[[int, int, slice], np.ndarray],
    shape: tuple[int, ...],
    count: int,
    like: Picture,
) -> None:
    """Write ``count`` float maps as the channels of one file, from ``rows(plane, channel, rows)``."""
    *depth, height, width = shape
    axes = ({"Z": depth[0]} if depth else {}) | {"C": count, "Y": height, "X": width}
    strip: Callable[..., np.ndarray] = rows if depth else partial(rows, 0)
    # Map software reads the bands of one page, and ImageJ a page for each channel.
    bands = {"photometric": "minisblack", "planarconfig": "separate"} if like.geo_tags and count > 1 else {}
    _write(path, Layer(lambda index: strip(*index), axes, np.dtype(np.float32)), like, **bands)


def _write(path: Path, layer: Layer, like: Picture, **tiff_options: Any) -> None:
    match like.origin:
        case NiftiOrigin() as origin if path.suffix == ".gz":
            write_nifti(path, layer, origin, like.downsample)
        case ZarrOrigin() as origin if path.suffix == ".zarr":
            write_zarr(path, layer, origin, like.downsample)
        case SlideOrigin():
            write_pyramid(path, layer, like, **tiff_options)
        case _:
            _write_tiff(path, layer, like, **tiff_options)


def _write_tiff(path: Path, layer: Layer, like: Picture, **options: Any) -> None:
    """Strips are asked for and compressed one at a time, so an image may have any size."""
    spacing, unit, geo_tags, axes, dtype = like.spacing, like.unit, like.geo_tags, layer.axes, layer.dtype
    huge = math.prod(axes.values()) * dtype.itemsize > _LARGEST_CLASSIC_TIFF
    imagej = not (huge or geo_tags) and dtype in (np.uint8, np.uint16, np.int16, np.float32)
    metadata: dict[str, object] = {"axes": "".join(axes)}
    if spacing and imagej:
        metadata["unit"] = _IMAGEJ_UNITS.get(unit, unit)
        metadata |= {"spacing": spacing[0]} if "Z" in axes and not math.isnan(spacing[0]) else {}
        options["resolution"] = 1 / spacing[-1], 1 / spacing[-2]
    elif spacing and unit and not geo_tags:
        centimetre = MICROMETRES["cm"] / MICROMETRES[unit]
        options |= {
            "resolution": (centimetre / spacing[-1], centimetre / spacing[-2]),
            "resolutionunit": "centimeter",
        }
    with replacing(path) as unfinished:
        tifffile.imwrite(
            unfinished,
            (zlib.compress(strip.tobytes(), 1) for _, _, strip in layer.strips(_STRIP_ROWS)),
            shape=tuple(axes.values()),
            dtype=dtype,
            bigtiff=huge,
            imagej=imagej,
            compression="zlib",
            rowsperstrip=_STRIP_ROWS,
            extratags=geo_tags,
            metadata=metadata,
            **options,
        )


def _png_density(spacing: tuple[float, ...] | None, unit: str | None) -> tuple[float, ...] | None:
    """Dots per inch, if a PNG's whole number of pixels per metre can hold them closely."""
    if not (spacing and unit):
        return None
    sizes = [step * MICROMETRES[unit] for step in reversed(spacing)]
    fits = all(1000 <= MICROMETRES["m"] / size < 2**31 for size in sizes)
    return tuple(MICROMETRES["inch"] / size for size in sizes) if fits else None


def _sample(coding: MaskCoding) -> np.ndarray:
    return coding.encode(np.zeros(1, np.int16))


def _palette(coding: MaskCoding) -> np.ndarray | None:
    """The training masks' palette, (256, 3), or ours if all the classes would look black without one.

    In ours a colour depends on the value alone, so that masks from several models can be read together.
    """
    if coding.palette:
        colours = np.array([value_colour(value) for value in coding.palette[:256]], np.uint8)
        return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))
    if coding.encode(np.arange(len(coding.classes))).max() >= _DARKEST_VISIBLE:
        return None
    return np.pad(np.resize(CLASS_COLOURS, (255, 3)), ((1, 0), (0, 0)))
