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
from msmodels.reading.coding import MaskCoding
from msmodels.reading.mask_values import value_colour

Spacing = tuple[float, ...] | None

_LARGEST_PNG = 50_000_000
_STRIP_ROWS = 256
_LARGEST_CLASSIC_TIFF = 2**32 - 2**26


def mask_suffix(coding: MaskCoding, shape: tuple[int, ...]) -> str:
    """``.png``, but ``.tif`` for a volume, a huge image, or values that a PNG cannot hold."""
    fits = _sample(coding).dtype in (np.uint8, np.uint16)
    return ".png" if fits and len(shape) == 2 and math.prod(shape) <= _LARGEST_PNG else ".tif"


def write_mask(
    path: Path, labels: np.ndarray, coding: MaskCoding, spacing: Spacing = None, unit: str | None = None
) -> None:
    """Write class positions, (rows, cols) or (planes, rows, cols), to a path that ends in `mask_suffix`."""
    sample = _sample(coding)
    colour, indexed = sample.ndim == 2, bool(coding.palette) and sample.ndim == 1 and sample.dtype == np.uint8
    if path.suffix == ".png":
        image = Image.fromarray(coding.encode(labels))
        if indexed:
            image.putpalette(_colours(coding).tobytes())
        with replacing(path) as unfinished:
            image.save(unfinished, compress_level=3)
        return
    _write_tiff(
        path,
        lambda index: coding.encode(labels[index]),
        dict(zip("ZYX"[-labels.ndim :], labels.shape, strict=True)) | ({"S": 3} if colour else {}),
        sample.dtype,
        spacing,
        unit,
        photometric="rgb" if colour else None,
        colormap=_colours(coding).T * np.uint16(257) if indexed else None,
    )


def write_maps(
    path: Path,
    rows: Callable[[int, int, slice], np.ndarray],
    shape: tuple[int, ...],
    count: int,
    spacing: Spacing = None,
    unit: str | None = None,
) -> None:
    """Write ``count`` float maps as the channels of a TIFF, from ``rows(plane, channel, rows)``."""
    *depth, height, width = shape
    axes = ({"Z": depth[0]} if depth else {}) | {"C": count, "Y": height, "X": width}
    strip: Callable[..., np.ndarray] = rows if depth else partial(rows, 0)
    _write_tiff(path, lambda index: strip(*index), axes, np.dtype(np.float32), spacing, unit)


def _write_tiff(
    path: Path,
    strip: Callable[[tuple[Any, ...]], np.ndarray],
    axes: dict[str, int],
    dtype: np.dtype,
    spacing: Spacing,
    unit: str | None,
    **options: Any,
) -> None:
    """Strips are asked for and compressed one at a time, so an image may have any size."""
    pages = [range(size) for axis, size in axes.items() if axis in "ZC"]
    runs = [slice(top, top + _STRIP_ROWS) for top in range(0, axes["Y"], _STRIP_ROWS)]
    metadata: dict[str, object] = {"axes": "".join(axes)}
    if spacing:
        metadata["unit"] = (unit or "pixel").replace("µ", "u").encode("ascii", "replace").decode()
        metadata |= {"spacing": spacing[0]} if "Z" in axes else {}
    huge = math.prod(axes.values()) * dtype.itemsize > _LARGEST_CLASSIC_TIFF
    with replacing(path) as unfinished:
        tifffile.imwrite(
            unfinished,
            (zlib.compress(strip(index).tobytes(), 1) for index in product(*pages, runs)),
            shape=tuple(axes.values()),
            dtype=dtype,
            bigtiff=huge,
            imagej=not huge and dtype in (np.uint8, np.uint16, np.int16, np.float32),
            compression="zlib",
            rowsperstrip=_STRIP_ROWS,
            resolution=(1 / spacing[-1], 1 / spacing[-2]) if spacing else None,
            metadata=metadata,
            **options,
        )


def _sample(coding: MaskCoding) -> np.ndarray:
    return coding.encode(np.zeros(1, np.int16))


def _colours(coding: MaskCoding) -> np.ndarray:
    """The palette, (256, 3)."""
    colours = np.array([value_colour(value) for value in (coding.palette or ())[:256]], np.uint8)
    return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))
