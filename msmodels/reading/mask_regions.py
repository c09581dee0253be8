"""Whether the regions of some masks look like numbered objects or brush strokes, rather than classes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from msmodels.errors import InputError
from msmodels.reading.coding import MaskCoding
from msmodels.reading.images import read_entry
from msmodels.reading.listing import Entry
from msmodels.reading.masks import RawMask, fitted_to, read_mask
from msmodels.reading.settings import MaskReading

_EXAMINED_PIXELS = 1 << 22
_MANY_OBJECTS = 5
_MOSTLY_WHOLE = 0.8
_ENCLOSED = 0.75
_TOUCHING = 0.25
_ALIKE = 0.7
_BINS = 12
_SMALLEST_CLASS = 0.01


def looks_like_objects(entries: Sequence[Entry], coding: MaskCoding, *, values_recur: bool) -> bool:
    """Whether nearly each value is one piece. A few pieces inside one another are parts, as of a cell.

    A mask with one value says nothing, unless no value recurs in another mask.
    """
    from skimage.measure import label

    whole = total = 0
    for _, mask in _read(entries):
        regions = _regions(mask.positions, mask, coding)
        pieces, count = label(regions, return_num=True)
        owners = np.zeros(count + 1, np.intp)
        owners[pieces] = regions
        values, pieces_per_value = np.unique(owners[1:], return_counts=True)
        if len(values) < 2 and values_recur:
            continue
        total += len(values)
        outline, shared = _outlines(regions)
        if len(values) >= _MANY_OBJECTS or (shared[values] <= _ENCLOSED * outline[values]).all():
            whole += int(np.count_nonzero(pieces_per_value == 1))
    return total > 0 and whole >= _MOSTLY_WHOLE * total


def looks_like_strokes(entries: Sequence[Entry], coding: MaskCoding, reading: MaskReading) -> bool:
    """Whether the classes seldom touch, and the image under 0 looks as it does under them.

    The mask alone cannot tell a broad stroke from an object. But a class has a look of its own, and what
    strokes leave unpainted does not.
    """
    outlines = touching = 0
    likenesses = []
    for entry, mask in _read(entries):
        with suppress(InputError):  # The image's problems are reported when the data set is read.
            pixels = read_entry(entry, reading).pixels
            if (positions := fitted_to(mask, pixels.shape[:-1])) is None:
                continue
            regions = _regions(positions, mask, coding)
            outline, shared = _outlines(regions)
            outlines, touching = outlines + outline[1:].sum(), touching + shared[1:].sum()
            looks = _looks(pixels[_thinning(positions.shape)].reshape(-1, regions.shape[-1], pixels.shape[-1]))
            likenesses.append(min(_likeness(look.ravel(), regions.ravel()) for look in looks))
    print(np.round(likenesses,2), round(touching/outlines,2)) #DEBUG
    return bool(touching < _TOUCHING * outlines and np.median(likenesses) >= _ALIKE)


def _read(entries: Sequence[Entry]) -> Iterator[tuple[Entry, RawMask]]:
    return ((entry, read_mask(entry.mask)) for entry in entries if entry.mask)


def _thinning(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """An index that keeps every n-th pixel of a large image."""
    step = math.ceil((math.prod(shape) / _EXAMINED_PIXELS) ** (1 / len(shape)))
    return (slice(None, None, step),) * len(shape)


def _regions(positions: np.ndarray, mask: RawMask, coding: MaskCoding) -> np.ndarray:
    """Labels, with 0 for both the value 0, which is the first class, and what is not labelled."""
    labels = np.array([max(coding.label(value), 0) for value in coding.translate(mask.inventory)], np.int32)
    return labels[positions[_thinning(positions.shape)]]


def _outlines(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length of each label's outline, and of the part that it shares with labels other than 0."""
    outline, shared = np.zeros((2, regions.max() + 1), np.intp)
    for axis in range(regions.ndim):
        along = np.moveaxis(regions, axis, 0)
        differs = along[1:] != along[:-1]
        sides = np.stack([along[1:][differs], along[:-1][differs]])
        outline += np.bincount(sides.ravel(), minlength=len(outline))
        shared += np.bincount(sides[:, sides.all(axis=0)].ravel(), minlength=len(outline))
    return outline, shared


def _looks(pixels: np.ndarray) -> list[np.ndarray]:
    """Each channel with its noise smoothed, and the roughness of their mean."""
    channels = [np.ascontiguousarray(each, np.float32) for each in np.moveaxis(pixels, -1, 0)]
    smooth = [cv2.blur(channel, (3, 3)) for channel in channels]
    roughness = cv2.blur(np.abs(np.mean(channels, axis=0) - np.mean(smooth, axis=0)), (3, 3))
    return [*smooth, roughness]


def _likeness(look: np.ndarray, regions: np.ndarray) -> float:
    """The share of the histogram of ``look`` under 0 that the histograms of the other labels cover."""
    bins = np.searchsorted(np.quantile(look, np.linspace(0, 1, _BINS + 1)[1:-1]), look)
    counts = np.bincount(regions * _BINS + bins, minlength=(regions.max() + 1) * _BINS).reshape(-1, _BINS)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), _SMALLEST_CLASS * look.size)
    return float(np.minimum(shares[0], shares[1:].sum(axis=0)).sum())
