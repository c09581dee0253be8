"""Whether the regions of some masks look like numbered objects or brush strokes, rather than classes.

``regions`` are a mask's labels as positive numbers, with 0 where it is blank.
"""

import math
from collections.abc import Iterable

import cv2
import numpy as np

_LABELLED_PIXELS = 1 << 22
_COMPARED_PIXELS = 1 << 14
_MANY_OBJECTS = 5
_MOSTLY_WHOLE = 0.8
_ENCLOSED = 0.75
_TOUCHING = 0.25
_SIMILAR = 0.6
_DISTINCT = 0.2
_BINS = 12
_SMALLEST_CLASS = 0.01

_Sample = tuple[list[np.ndarray], np.ndarray, int, int]
"""The features and labels of some pixels of an image, and the totals of their `_outlines`."""


def look_like_objects(masks: Iterable[np.ndarray], *, values_recur: bool) -> bool:
    """Whether nearly each value is one piece. A few pieces may be layers instead, or parts of a cell.

    A mask with one value says nothing, unless no value recurs in another mask.
    """
    from skimage.measure import label

    whole = total = 0
    for mask in masks:
        regions = mask[_thinning(mask.shape, _LABELLED_PIXELS)]
        pieces, count = label(regions, return_num=True)
        owners = np.zeros(count + 1, regions.dtype)
        owners[pieces] = regions
        values, pieces_per_value = np.unique(owners[1:], return_counts=True)
        if len(values) < 2 and values_recur:
            continue
        total += len(values)
        single = int(np.count_nonzero(pieces_per_value == 1))
        if single and (len(values) >= _MANY_OBJECTS or not (_has_layer(regions) or _has_inner_part(regions))):
            whole += single
    return total > 0 and whole >= _MOSTLY_WHOLE * total


def look_like_strokes(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether some images look the same where their ``regions`` are blank as under the labels.

    A mask alone cannot tell a broad stroke from an object. But a background looks different from the
    other classes, and what strokes leave unpainted does not. Strokes also seldom touch one another, unless
    they follow an edge that the image shows.
    """
    samples = [_sample(pixels, regions) for pixels, regions in pairs]
    # Exposures differ, so images are pooled only if none of them has two labels.
    groups = [[sample] for sample in samples if len(np.setdiff1d(sample[1], 0)) > 1] or [samples]
    return bool(samples) and 2 * sum(map(_are_strokes, groups)) >= len(groups)


def is_solid(regions: np.ndarray) -> bool:
    """Whether every label is thick along every axis. One that is a plane thick has two faces a pixel."""
    faces = _outlines(regions)[0]
    return bool((faces < 2 * np.bincount(regions.ravel())[1:])[faces > 0].all())


def _are_strokes(samples: list[_Sample]) -> bool:
    features, labels, outlines, shared = zip(*samples, strict=True)
    pooled = np.concatenate(labels)
    shares = [_histograms(np.concatenate(each), pooled) for each in zip(*features, strict=False)]
    if min(np.minimum(each[0], each[1:].sum(axis=0)).sum() for each in shares) < _SIMILAR:
        return False
    if sum(shared) < _TOUCHING * sum(outlines):
        return True
    present = np.unique(pooled[pooled > 0])
    distinct = len(present) > 1 and any(each[present].min(axis=0).sum() < _DISTINCT for each in shares)
    return bool(distinct and np.mean(pooled == 0) > 0.5)


def _sample(pixels: np.ndarray, regions: np.ndarray) -> _Sample:
    kept = _thinning(regions.shape, _COMPARED_PIXELS)
    labels = regions[kept].astype(np.intp)
    features = _features(pixels[kept].reshape(-1, labels.shape[-1], pixels.shape[-1]))
    outline, shared = _outlines(labels)
    return [feature.ravel() for feature in features], labels.ravel(), outline.sum(), shared.sum()


def _thinning(shape: tuple[int, ...], most: int) -> tuple[slice, ...]:
    """An index that keeps every n-th pixel, so that about ``most`` are left."""
    step = math.ceil((math.prod(shape) / most) ** (1 / len(shape)))
    return (slice(None, None, step),) * len(shape)


def _has_layer(regions: np.ndarray) -> bool:
    """Whether a label reaches from one side of the image to the other."""
    return any(np.intersect1d(regions.take(0, axis), regions.take(-1, axis)).any() for axis in (-2, -1))


def _has_inner_part(regions: np.ndarray) -> bool:
    outline, shared = _outlines(regions)
    return bool((shared > _ENCLOSED * outline).any())


def _outlines(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length of each label's outline, and of the part that it shares with other labels."""
    outline, shared = np.zeros((2, int(regions.max()) + 1), np.intp)
    for axis in range(regions.ndim):
        along = np.moveaxis(regions, axis, 0)
        differs = along[1:] != along[:-1]
        sides = np.stack([along[1:][differs], along[:-1][differs]])
        outline += np.bincount(sides.ravel(), minlength=len(outline))
        shared += np.bincount(sides[:, sides.all(axis=0)].ravel(), minlength=len(outline))
    return outline[1:], shared[1:]


def _features(pixels: np.ndarray) -> list[np.ndarray]:
    """The roughness of the image, and each channel with its noise smoothed."""
    channels = [np.ascontiguousarray(each, np.float32) for each in np.moveaxis(pixels, -1, 0)]
    smooth = [cv2.blur(channel, (3, 3)) for channel in channels]
    roughness = cv2.blur(np.abs(np.mean(channels, axis=0) - np.mean(smooth, axis=0)), (3, 3))
    return [roughness, *smooth]


def _histograms(feature: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of each label's pixels in each bin of ``feature``. A rare label counts for less."""
    bins = np.searchsorted(np.quantile(feature, np.linspace(0, 1, _BINS + 1)[1:-1]), feature)
    counts = np.bincount(labels * _BINS + bins, minlength=(labels.max() + 1) * _BINS).reshape(-1, _BINS)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), _SMALLEST_CLASS * feature.size)
