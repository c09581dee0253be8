"""Mask files, read as the few values that they hold and where each lies."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.limits import MAX_MASK_CLASSES, check_size
from msmodels.imaging.pixels import holds, is_grey_as_rgb, is_opaque, mapped, slabs
from msmodels.reading.finding.formats import naming_file
from msmodels.reading.finding.part import Part
from msmodels.reading.images.decoding import decode, open_raster
from msmodels.reading.images.raster import Raster
from msmodels.reading.masks.label_names import read_label_names
from msmodels.reading.masks.soft_edges import DIMMEST, harden, rounded_colour
from msmodels.reading.masks.values import Value, colour_value, value_colour

THRESHOLDED = "mask with soft or compressed edges read as its solid colours"

_MOST_VALUES = 1 << 16
_PROPORTION_TOLERANCE = 0.01
_SPECK = 3


@dataclass(frozen=True)
class Inventory:
    """The values in a mask, the pixels of each, and what its file says about them."""

    values: tuple[Value, ...]
    counts: tuple[int, ...]
    palette: tuple[Value, ...] | None = None
    nodata: Value | None = None
    """The value that the file declares to be no data, if any pixel has it."""
    names: Mapping[Value, str] = field(default_factory=dict)
    """The class of each number, where a list beside the file gives them."""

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


def read_mask(path: str | Path, part: Part | None = None, shape: tuple[int, ...] | None = None) -> RawMask:
    """A mask file's stored values, however a viewer would show them, upright. Its pages are always depth.

    Of a pyramid, it reads the level that has the rows and columns of ``shape``, or else the finest.
    """
    path = Path(path)
    with naming_file(path):
        raster = decode(path, "depth", part=part) if shape is None else _level(path, part, shape)
        values, nodata = raster.upright()[0], raster.nodata
        if values.dtype.kind == "f" and (nodata is not None or not holds(np.isfinite, values)):
            values, nodata = _without_nan(values, nodata)
        mask = _plain(values, raster) if raster.palette is None else _indexed(values, raster.palette)
        declared = next((value for value in mask.inventory.values if value == nodata), None)
        names = read_label_names(path, mask.inventory.values)
        return replace(mask, inventory=replace(mask.inventory, nodata=declared, names=names))


def _level(path: Path, part: Part | None, shape: tuple[int, ...]) -> Raster:
    raster = open_raster(path, "depth", part=part)
    values = next((own for own in raster.coarser.values() if own.shape[-3:-1] == shape), raster.values)
    check_size(values.shape[:-1], values.shape[-1])
    return replace(raster, values=np.asarray(values), coarser={})


def _without_nan(values: np.ndarray, nodata: float | None) -> tuple[np.ndarray, float | None]:
    """NaN, and a nodata value that is no mask value, such as the lowest float, become -1."""
    if nodata is not None and abs(nodata) <= _MOST_VALUES and nodata == round(nodata):
        return mapped(lambda part: np.where(np.isnan(part), nodata, part), values, values.dtype), nodata
    with np.errstate(over="ignore"):
        missing = values.dtype.type(np.nan if nodata is None else nodata)
    return mapped(
        lambda part: np.where(np.isnan(part) | (part == missing), -1, part), values, values.dtype
    ), -1


def _indexed(values: np.ndarray, colours: np.ndarray) -> RawMask:
    mask = raw_mask(values[..., 0].astype(np.uint8) if values.dtype == bool else values[..., 0])
    palette = tuple(colour_value(*colour[:3]) for colour in colours.tolist())
    # An inverting lookup table only changes how the numbers are shown.
    inverting = len(palette) == 256 and all(
        palette[int(v)] == 255 - int(v) for v in (*mask.inventory.values, 255)
    )
    return _hardened(mask if inverting else replace(mask, inventory=replace(mask.inventory, palette=palette)))


def _plain(values: np.ndarray, raster: Raster) -> RawMask:
    soft_alpha = False
    if raster.alpha or values.shape[-1] == 4:
        soft_alpha = len(value_counts(values[..., -1])[0]) > 2
        values = _painted(values)
    if raster.ink == "cmyk" or values.shape[-1] not in (1, 3):
        raise InputError(f"A mask has one value or colour a pixel, but this has {values.shape[-1]} channels.")
    if is_grey_as_rgb(values):
        values = values[..., :1]
    if raster.lossy:
        return _two_levels(values)
    mask = raw_mask(values[..., 0]) if values.shape[-1] == 1 else raw_mask(values, colour=True)
    mask = _hardened(mask, soft_alpha=soft_alpha)
    counts = mask.inventory.counts
    if values.shape[-1] == 3 and len(counts) > MAX_MASK_CLASSES and np.median(counts) <= _SPECK:
        with suppress(InputError):  # Specks of many colours are what a JPEG leaves, if it is saved again.
            return _two_levels(values)
    return mask


def _hardened(mask: RawMask, *, soft_alpha: bool = False) -> RawMask:
    """The mask without the blends that a soft brush or resizing leaves between its colours."""
    shown = mask.inventory.colours
    numbers = [value for value in shown if isinstance(value, int)]
    white = 65535 if 65535 in numbers else 255
    if len(shown) < 3 or not all(0 <= number <= white for number in numbers):
        return mask
    colours = np.array([value_colour(value) for value in shown]) * (255 / white)
    hard = harden(mask.positions, colours, np.array(mask.inventory.counts), soft_alpha=soft_alpha)
    if hard is None:
        return mask
    labels, pure = hard
    values = [colour_value(*colour) for colour in np.rint(pure * (white / 255)).astype(int).tolist()]
    return _thresholded(labels, dict(enumerate(values)))


def _thresholded(labels: np.ndarray, values: Mapping[int, Value]) -> RawMask:
    mask = raw_mask(labels)
    inventory = Inventory(tuple(values[int(label)] for label in mask.inventory.values), mask.inventory.counts)
    return RawMask(mask.positions, inventory, (THRESHOLDED,))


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
        raise InputError(
            "A mask holds whole numbers, but this one has fractions. Resize masks by nearest neighbour."
        )

    found, counts = value_counts(array)
    dtype = np.uint8 if len(found) <= 256 else np.uint16
    if array.dtype == np.uint8:
        table = np.searchsorted(found, np.arange(256)).astype(dtype)
        positions = mapped(table.take, array, dtype)
    else:
        positions = mapped(found.searchsorted, array, dtype)
    values = tuple(colour_value(*int(v).to_bytes(3)) if colour else int(v) for v in found.tolist())
    return RawMask(positions, Inventory(values, tuple(counts.tolist())))


def value_counts(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a mask in order, and how often each occurs."""
    found, counts = np.empty(0, array.dtype), np.empty(0, np.int64)
    for slab in slabs(array):
        # Masks are long runs of one value, so only the runs are sorted.
        flat = array[slab].ravel()
        starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
        found, inverse = np.unique(np.concatenate([found, flat[starts]]), return_inverse=True)
        lengths = np.diff(starts, append=flat.size)
        counts = np.bincount(inverse, np.concatenate([counts, lengths])).astype(np.int64)
        if len(found) > _MOST_VALUES:
            raise InputError(f"The file has over {_MOST_VALUES:,} different values, so it is not a mask.")
    return found, counts


def fitted_to(mask: np.ndarray, grid: tuple[int, ...]) -> np.ndarray | None:
    """A mask on an image's grid, by nearest neighbour; None if their proportions differ."""
    if mask.shape == grid:
        return mask
    if mask.shape[:-2] != grid[:-2] or not same_proportions(mask.shape[-2:], grid[-2:]):
        return None
    rows, cols = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(mask.shape[-2:], grid[-2:], strict=True)
    )
    return mask.take(rows, axis=-2).take(cols, axis=-1)


def same_proportions(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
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
    painted = alpha > alpha.max() / 2
    lit = colour.any(axis=-1, keepdims=True)
    if not (painted & lit).any():
        return painted
    if (painted & ~lit).any():
        raise InputError(
            "The mask has both black and transparent parts. Paint the black ones another colour."
        )
    return colour * painted


def _two_levels(values: np.ndarray) -> RawMask:
    """Black and one other colour, recovered from lossy compression."""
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
    if (
        values.dtype != np.uint8
        or 0 < brightest < DIMMEST
        or cv2.erode(stray, np.ones((5, 5), np.uint8)).any()
    ):
        raise InputError(
            "The mask is blurred or compressed, and is not just black and one bright colour, so its classes "
            "cannot be told apart. Save masks as PNG. If it is a photograph, give the images first."
        )
    colour = colour_value(*np.broadcast_to(rounded_colour(level), 3).tolist())
    return _thresholded(on.reshape(values.shape[:-1]), {0: 0, 255: colour})
