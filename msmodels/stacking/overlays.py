"""Masks drawn over their images."""

import math

import numpy as np
from skimage.segmentation import find_boundaries

from msmodels.imaging.normalization import Normalization
from msmodels.imaging.palette import CLASS_COLOURS

_TINT = 0.35


def class_colours(n_classes: int, clear: int | None = None) -> np.ndarray:
    """RGB for each class, (classes, 3). The ``clear`` class is not drawn, and so uses up no colour."""
    numbers = np.arange(n_classes)
    return CLASS_COLOURS[(numbers - (clear is not None and numbers > clear)) % len(CLASS_COLOURS)]


def visible(pixels: np.ndarray, normalization: Normalization) -> np.ndarray:
    """A flat image in the model's window of brightness, as 8-bit RGB. Of many channels, the first three."""
    values = normalization(pixels)
    channels = {1: [0, 0, 0], 2: [0, 1, 0]}.get(values.shape[-1], [0, 1, 2])
    return np.rint(values[..., channels].clip(0, 1) * 255).astype(np.uint8)


def overlay(rgb: np.ndarray, numbers: np.ndarray, n_classes: int, clear: int | None = None) -> np.ndarray:
    """8-bit RGB with each class tinted and outlined, apart from unlabelled pixels and the ``clear`` class."""
    drawn = (numbers >= 0) & (numbers != clear)
    outline = find_boundaries(numbers.astype(np.int16) + 2, mode="inner")
    return _drawn(rgb, drawn, outline, class_colours(n_classes, clear)[numbers])


def outlined(rgb: np.ndarray, objects: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """8-bit RGB with each numbered object tinted and outlined in its own row of ``colours``."""
    return _drawn(rgb, objects > 0, find_boundaries(objects, mode="inner"), colours[objects])


def _drawn(rgb: np.ndarray, inside: np.ndarray, outline: np.ndarray, colours: np.ndarray) -> np.ndarray:
    opacity = (inside * np.where(outline, np.float32(1), np.float32(_TINT)))[..., None]
    return np.rint(rgb * (1 - opacity) + colours * opacity).astype(np.uint8)


def preview_index(shape: tuple[int, ...], longest_side: int) -> tuple[int | slice, ...]:
    """The index that subsamples an image to at most this size, and takes the middle plane of a volume."""
    step = slice(None, None, math.ceil(max(shape[-2:]) / longest_side))
    return (*(planes // 2 for planes in shape[:-2]), step, step)
