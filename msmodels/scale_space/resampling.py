"""Images and maps at another size."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.sparse import csr_array

from msmodels.scale_space.boxes import Box, extent


def resample(
    maps: np.ndarray,
    size: tuple[int, ...],
    box: Box,
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """The part ``box`` of ``maps`` (maps, planes, rows, columns) once resized to ``size`` (rows, columns).

    The filter is a triangle, widened when shrinking so that nothing aliases. ``prepare`` is applied to
    the part of ``maps`` that is read. The result is float32.
    """
    return resample_from(lambda part: prepare(maps[:, *part]), maps.shape[2:], size, box)


def resample_from(
    read: Callable[[Box], np.ndarray], old_size: tuple[int, ...], size: tuple[int, ...], box: Box
) -> np.ndarray:
    """`resample` for maps of ``old_size`` (rows, columns), of which ``read`` gives any part."""
    (down, rows), (across, columns) = map(_weights, old_size, size, box[1:])
    source = read((box[0], rows, columns)).astype(np.float32)
    resized = [(across @ (down @ plane).T).T for plane in source.reshape(-1, *source.shape[2:])]
    return np.reshape(resized, (len(source), *extent(box)))


def _weights(old: int, new: int, wanted: slice) -> tuple[csr_array, slice]:
    """The matrix that makes the wanted part of the new axis, and the part of the old axis that it reads."""
    width = max(1, old / new)
    centres = (np.arange(wanted.start, wanted.stop)[:, None] + 0.5) * old / new - 0.5
    taps = np.ceil(centres - width) + np.arange(int(2 * width) + 1)
    weights = np.maximum(0, 1 - np.abs(taps - centres) / width) * (taps >= 0) * (taps < old)
    weights /= weights.sum(axis=1, keepdims=True)
    taps = taps.clip(0, old - 1).astype(int)
    read = slice(taps.min(), taps.max() + 1)
    starts = np.arange(len(taps) + 1) * taps.shape[1]
    return csr_array((weights.astype(np.float32).ravel(), taps.ravel() - read.start, starts)), read


def resized(picture: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """(rows, columns, channels) at another ``size``. OpenCV takes four channels at a time."""
    method = cv2.INTER_AREA if math.prod(size) < picture[..., 0].size else cv2.INTER_CUBIC
    parts = np.array_split(picture, math.ceil(picture.shape[-1] / 4), axis=-1)
    return np.dstack([cv2.resize(part, (size[1], size[0]), interpolation=method) for part in parts])
