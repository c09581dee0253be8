"""Predicted labels, written as the training masks were."""

import math
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from msmodels.atomic import replacing
from msmodels.reading.coding import MaskCoding
from msmodels.reading.mask_values import value_colour

_LARGEST_PNG = 50_000_000
_STRIP_ROWS = 256


def mask_suffix(coding: MaskCoding, shape: tuple[int, ...]) -> str:
    """``.png``, but ``.tif`` for a volume, a huge image, or values that a PNG cannot hold."""
    fits = _sample(coding).dtype in (np.uint8, np.uint16)
    return ".png" if fits and len(shape) == 2 and math.prod(shape) <= _LARGEST_PNG else ".tif"


def write_mask(
    path: Path,
    labels: np.ndarray,
    coding: MaskCoding,
    spacing: tuple[float, ...] | None = None,
    unit: str | None = None,
) -> None:
    """Write class positions, (rows, cols) or (planes, rows, cols), to a path that ends in `mask_suffix`."""
    with replacing(path) as partial:
        if path.suffix == ".png":
            image = Image.fromarray(coding.encode(labels))
            if coding.palette and image.mode == "L":
                image.putpalette(_colours(coding).tobytes())
            image.save(partial, compress_level=3)
        else:
            _write_tiff(partial, labels, coding, spacing, unit)


def _write_tiff(
    path: Path, labels: np.ndarray, coding: MaskCoding, spacing: tuple[float, ...] | None, unit: str | None
) -> None:
    """Strips are encoded and compressed one at a time, so ``labels`` may be a memory map of any size."""
    sample = _sample(coding)
    colour = sample.ndim == 2
    strips = (
        zlib.compress(coding.encode(plane[top : top + _STRIP_ROWS]).tobytes(), 1)
        for plane in (labels if labels.ndim == 3 else [labels])
        for top in range(0, len(plane), _STRIP_ROWS)
    )
    metadata: dict[str, object] = {"axes": "ZYX"[-labels.ndim :] + "S" * colour}
    if spacing:
        metadata["unit"] = (unit or "pixel").replace("µ", "u").encode("ascii", "replace").decode()
        metadata |= {"spacing": spacing[0]} if labels.ndim == 3 else {}
    tifffile.imwrite(
        path,
        strips,
        shape=labels.shape + sample.shape[1:],
        dtype=sample.dtype,
        imagej=sample.dtype in (np.uint8, np.uint16, np.int16),
        photometric="rgb" if colour else None,
        colormap=_colours(coding).T * np.uint16(257)
        if coding.palette and sample.dtype == np.uint8 and not colour
        else None,
        compression="zlib",
        rowsperstrip=_STRIP_ROWS,
        resolution=(1 / spacing[-1], 1 / spacing[-2]) if spacing else None,
        metadata=metadata,
    )


def _sample(coding: MaskCoding) -> np.ndarray:
    return coding.encode(np.zeros(1, np.int16))


def _colours(coding: MaskCoding) -> np.ndarray:
    """The palette, (256, 3)."""
    colours = np.array([value_colour(value) for value in (coding.palette or ())[:256]], np.uint8)
    return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))
