"""Mask files, read as the few values that they hold and where each lies."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from msmodels.errors import InputError
from msmodels.reading.decoding import decode
from msmodels.reading.formats import blaming
from msmodels.reading.mask_values import Value, colour_value
from msmodels.reading.pixels import full_scale, holds, is_grey_as_rgb, is_opaque, mapped, slabs

THRESHOLDED = "mask with soft or compressed edges read as two levels"

_MOST_VALUES = 1 << 16
_PROPORTION_TOLERANCE = 0.01


@dataclass(frozen=True)
class Inventory:
    """The values in a mask, the pixels of each and, if it has a palette, the palette."""

    values: tuple[Value, ...]
    counts: tuple[int, ...]
    palette: tuple[Value, ...] | None = None

    @property
    def colours(self) -> tuple[Value, ...]:
        """The values as a viewer shows them."""
        return self.values if self.palette is None else tuple(self.palette[int(v)] for v in self.values)


@dataclass(frozen=True)
class RawMask:
    """Each pixel's position in ``inventory.values``, (rows, cols) or (planes, rows, cols)."""

    positions: np.ndarray
    inventory: Inventory
    notes: tuple[str, ...] = ()


def read_mask(path: str | Path) -> RawMask:
    """A mask file, upright. Its pages are always depth."""
    path = Path(path)
    with blaming(path):
        raster = decode(path, "depth")
        values = raster.upright()[0]
        if raster.palette is not None:
            mask = raw_mask(values[..., 0].astype(np.uint8) if values.dtype == bool else values[..., 0])
            palette = tuple(colour_value(*colour[:3]) for colour in raster.palette.tolist())
            return replace(mask, inventory=replace(mask.inventory, palette=palette))
        if raster.ink == "black":
            values = ~values if raster.bits is None else 2**raster.bits - 1 - values
        if raster.alpha or values.shape[-1] == 4:
            values = _painted(values)
        if raster.ink == "cmyk" or values.shape[-1] not in (1, 3):
            raise InputError(
                f"A mask has one value or colour a pixel, but this has {values.shape[-1]} channels."
            )
        if is_grey_as_rgb(values):
            values = values[..., :1]
        if raster.lossy:
            return _two_levels(values)
        mask = raw_mask(values[..., 0]) if values.shape[-1] == 1 else raw_mask(values, colour=True)
        return _two_levels(values) if _has_soft_edges(values, mask.inventory) else mask


def raw_mask(array: np.ndarray, *, colour: bool = False) -> RawMask:
    """An array of whole numbers, or of 8-bit colours on a last axis, as a mask. True is white, 255."""
    if colour:
        if array.dtype != np.uint8:
            raise InputError(f"A colour mask has 8 bits a channel, but this one holds {array.dtype}.")
        array = mapped(
            lambda part: part @ np.array([1 << 16, 1 << 8, 1], np.int32), array, np.int32, array.shape[:-1]
        )
    elif array.dtype == bool:
        array = array * np.uint8(255)
    elif array.dtype.kind == "f" and not holds(
        lambda part: (np.rint(part) == part) & np.isfinite(part), array
    ):
        raise InputError("A mask holds whole numbers, but this one has fractions or NaN.")

    found, counts = tally(array)
    dtype = np.uint8 if len(found) <= 256 else np.uint16
    if array.dtype == np.uint8:
        table = np.searchsorted(found, np.arange(256)).astype(dtype)
        positions = mapped(table.take, array, dtype)
    else:
        positions = mapped(found.searchsorted, array, dtype)
    values = tuple(colour_value(*int(v).to_bytes(3)) if colour else int(v) for v in found.tolist())
    return RawMask(positions, Inventory(values, tuple(counts.tolist())))


def tally(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a mask in order, and how often each occurs."""
    found, counts = np.empty(0, array.dtype), np.empty(0, np.int64)
    for slab in slabs(array):
        # Masks are long runs of one value, so only the runs are sorted.
        flat = array[slab].ravel()
        starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
        found, inverse = np.unique(np.concatenate([found, flat[starts]]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([counts, np.diff(starts, append=flat.size)])).astype(
            np.int64
        )
        if len(found) > _MOST_VALUES:
            raise InputError(f"The file has over {_MOST_VALUES:,} different values, so it is not a mask.")
    return found, counts


def fitted_to(mask: RawMask, grid: tuple[int, ...]) -> np.ndarray | None:
    """The mask's positions on an image's grid, by nearest neighbour; None if their proportions differ."""
    positions = mask.positions
    if positions.shape == grid:
        return positions
    if positions.shape[:-2] != grid[:-2] or not _same_proportions(positions.shape[-2:], grid[-2:]):
        return None
    rows, cols = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(positions.shape[-2:], grid[-2:], strict=True)
    )
    return positions.take(rows, axis=-2).take(cols, axis=-1)


def _same_proportions(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one grid is the other scaled, give or take the rounding of each side to whole pixels."""
    if one[0] == other[0] or one[1] == other[1]:
        return False
    rounding = 1 / min(*one, *other)
    return abs(math.log(one[0] * other[1] / (one[1] * other[0]))) <= max(rounding, _PROPORTION_TOLERANCE)


def _painted(values: np.ndarray) -> np.ndarray:
    """A mask with alpha, as paint on a transparent layer: where there is no paint it is 0."""
    colour, alpha = values[..., :-1], values[..., -1:]
    if is_opaque(alpha):
        return colour
    painted = alpha > full_scale(alpha.dtype) // 2
    lit = colour.any(axis=-1, keepdims=True)
    if not (painted & lit).any():
        return painted
    if (painted & ~lit).any():
        raise InputError(
            "The mask has both black and transparent parts. Paint the black ones another colour."
        )
    return colour * painted


def _has_soft_edges(values: np.ndarray, inventory: Inventory) -> bool:
    """Whether a mask is black and white but for anti-aliasing, or the traces of having been a JPEG."""
    greys = dict(zip(inventory.values, inventory.counts, strict=True))
    if values.dtype != np.uint8 or values.shape[-1] != 1 or len(greys) < 6:
        return False
    if 0 not in greys or 255 not in greys or greys[0] + greys[255] < values.size / 2:
        return False
    # Classes and objects fill regions with one value, and blur does not.
    grey = values[..., 0]
    inner = grey[..., :-1, :-1]
    between = (inner != 0) & (inner != 255)
    level = between & (inner == grey[..., 1:, :-1]) & (inner == grey[..., :-1, 1:])
    return bool(4 * np.count_nonzero(level) < np.count_nonzero(between))


def _two_levels(values: np.ndarray) -> RawMask:
    """Black and one other colour, recovered from blur. The colour is rounded, so that files agree on it."""
    flat = np.ascontiguousarray(values.reshape(-1, *values.shape[-2:]))
    brightness = flat.max(axis=-1)
    brightest = int(brightness.max())
    on = brightness > brightest // 2
    level = np.percentile(flat[on], 75, axis=0) if brightest else np.zeros(flat.shape[-1])

    def far_from(colour: np.ndarray) -> np.ndarray:
        return mapped(
            lambda part: np.abs(part - colour).max(axis=-1) > brightest / 5, flat, np.uint8, on.shape
        )

    stray = far_from(level.astype(np.float32)) & (brightness > brightest / 5)
    if values.dtype != np.uint8 or 0 < brightest < 48 or cv2.erode(stray, np.ones((5, 5), np.uint8)).any():
        raise InputError(
            "The mask is blurred or compressed, and is not just black and one bright colour, so its classes "
            "cannot be told apart. Save masks as PNG. If it is a photograph, give the images first."
        )
    rounded = np.where(level > 200, 255, np.rint(level / 64) * 64).astype(int)
    mask = raw_mask(on.reshape(values.shape[:-1]))
    names = {0: 0, 255: colour_value(*np.broadcast_to(rounded, 3).tolist())}
    inventory = Inventory(tuple(names[int(value)] for value in mask.inventory.values), mask.inventory.counts)
    return RawMask(mask.positions, inventory, (THRESHOLDED,))
