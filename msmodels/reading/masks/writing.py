"""Predicted labels, written as the training masks were, and maps of other values beside them."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from msmodels.atomic import replacing
from msmodels.imaging.lengths import MICROMETRES
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.values import value_colour

_LARGEST_PNG = 50_000_000
_STRIP_ROWS = 256
_IMAGEJ_UNITS = {None: "pixel", "µm": "um", "Å": r"\u00C5"}  # Its description is ASCII.
_LARGEST_CLASSIC_TIFF = 2**32 - 2**26


def mask_suffix(coding: MaskCoding, shape: tuple[int, ...], geo_tags: tuple[Any, ...] = ()) -> str:
    """``.png``, but ``.tif`` for a volume, a huge image, a GeoTIFF, or values that a PNG cannot hold."""
    fits = _sample(coding).dtype in (np.uint8, np.uint16) and not geo_tags
    return ".png" if fits and len(shape) == 2 and math.prod(shape) <= _LARGEST_PNG else ".tif"


def write_mask(path: Path, labels: np.ndarray, coding: MaskCoding, like: Picture) -> None:
    """Write class positions, (rows, cols) or (planes, rows, cols), to a path that ends in `mask_suffix`.

    The file gets the pixel size and the position on the map of the picture ``like``.
    """
    sample = _sample(coding)
    colour, indexed = sample.ndim == 2, bool(coding.palette) and sample.ndim == 1 and sample.dtype == np.uint8
    if path.suffix == ".png":
        image = Image.fromarray(coding.encode(labels))
        if indexed:
            image.putpalette(_colours(coding).tobytes())
        with replacing(path) as unfinished:
            image.save(unfinished, compress_level=3, dpi=_png_density(like.spacing, like.unit))
        return
    _write_tiff(
        path,
        lambda index: coding.encode(labels[index]),
        dict(zip("ZYX"[-labels.ndim :], labels.shape, strict=True)) | ({"S": 3} if colour else {}),
        sample.dtype,
        like,
        photometric="rgb" if colour else None,
        colormap=_colours(coding).T * np.uint16(257) if indexed else None,
    )


def write_numbers(path: Path, objects: np.ndarray, count: int, like: Picture) -> None:
    """Write an image of objects numbered up to ``count`` as a TIFF, in 16 bits if those can hold it."""
    dtype = np.dtype(np.uint16 if count < 2**16 else np.uint32)
    axes = dict(zip("ZYX"[-objects.ndim :], objects.shape, strict=True))
    _write_tiff(path, lambda index: objects[index].astype(dtype), axes, dtype, like, photometric="minisblack")


def write_maps(
    path: Path,
    rows: Callable[[int, int, slice], np.ndarray],
    shape: tuple[int, ...],
    count: int,
    like: Picture,
) -> None:
    """Write ``count`` float maps as the channels of a TIFF, from ``rows(plane, channel, rows)``."""
    *depth, height, width = shape
    axes = ({"Z": depth[0]} if depth else {}) | {"C": count, "Y": height, "X": width}
    strip: Callable[..., np.ndarray] = rows if depth else partial(rows, 0)
    # Map software reads the bands of one page, and ImageJ a page for each channel.
    bands = {"photometric": "minisblack", "planarconfig": "separate"} if like.geo_tags and count > 1 else {}
    _write_tiff(path, lambda index: strip(*index), axes, np.dtype(np.float32), like, **bands)


def _write_tiff(
    path: Path,
    strip: Callable[[tuple[Any, ...]], np.ndarray],
    axes: dict[str, int],
    dtype: np.dtype,
    like: Picture,
    **options: Any,
) -> None:
    """Strips are asked for and compressed one at a time, so an image may have any size."""
    spacing, unit, geo_tags = like.spacing, like.unit, like.geo_tags
    pages = [range(size) for axis, size in axes.items() if axis in "ZC"]
    runs = [slice(top, top + _STRIP_ROWS) for top in range(0, axes["Y"], _STRIP_ROWS)]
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
            (zlib.compress(strip(index).tobytes(), 1) for index in product(*pages, runs)),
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


def _colours(coding: MaskCoding) -> np.ndarray:
    """The palette, (256, 3)."""
    colours = np.array([value_colour(value) for value in (coding.palette or ())[:256]], np.uint8)
    return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))
