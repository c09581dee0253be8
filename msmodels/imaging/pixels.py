"""One form for every picture, however it was stored.

Canonical pixels have channels last, (rows, cols, channels) or (planes, rows, cols, channels), in one of
three types. A ``uint8`` value v stands for v / 255, a ``uint16`` for v / 65535 and a ``float32`` for itself.
"""

import hashlib
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from msmodels.errors import InputError
from msmodels.imaging.limits import check_size

_SLAB_VALUES = 1 << 20
_Pointwise = Callable[[np.ndarray], np.ndarray]


def as_pixels(array: ArrayLike, *, volume: bool = False, keep_channels: bool = False) -> np.ndarray:
    """``array`` in canonical form: the fewest channels and the narrowest type that lose nothing.

    The same picture as 8-bit, 16-bit or 0-1 float, as grey or as RGB, with or without opaque alpha, gives
    identical arrays. Three axes are (rows, cols, channels), or (planes, rows, cols) if ``volume``.
    An array that is already canonical is not copied, so a memory map stays on disk.
    ``keep_channels`` is for separate measurements, which may happen to be equal or saturated.
    """
    pixels = np.asarray(array)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"An image is an array of real numbers, but this one holds {pixels.dtype}.")
    if pixels.ndim == 2 or (volume and pixels.ndim == 3):
        pixels = pixels[..., None]
    if pixels.ndim not in (3, 4):
        raise InputError(f"An image has 2 to 4 axes, but this one has the shape {pixels.shape}.")
    check_size(pixels.shape[:-1], pixels.shape[-1])
    if keep_channels:
        return _narrowest(pixels)
    if pixels.shape[-1] in (2, 4) and is_opaque(pixels[..., -1]):
        pixels = pixels[..., :-1]
    if is_grey_as_rgb(pixels):
        pixels = pixels[..., :1]
    return _narrowest(pixels)


def check_finite(pixels: np.ndarray) -> None:
    if pixels.dtype.kind == "f" and not holds(lambda part: np.abs(part) <= np.finfo(np.float32).max, pixels):
        raise InputError("The image holds NaN or infinite values. Replace them with its background value.")


def digest(array: np.ndarray) -> str:
    """A hash of an array's type, shape and values, whatever its layout in memory."""
    state = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    for slab in slabs(array):
        state.update(np.ascontiguousarray(array[slab]).data)
    return state.hexdigest()[:32]


def full_scale(dtype: np.dtype) -> int:
    """The stored value that stands for 1: white, or opaque."""
    return 256**dtype.itemsize - 1 if dtype.kind == "u" else 1


def is_opaque(alpha: np.ndarray) -> bool:
    """Whether a channel is at full scale everywhere."""
    first = alpha.flat[0]
    return first in (full_scale(alpha.dtype), 255) and holds(lambda part: part == first, alpha)


def is_grey_as_rgb(pixels: np.ndarray) -> bool:
    def is_grey(part: np.ndarray) -> np.ndarray:
        return (part[..., 0] == part[..., 1]) & (part[..., 1] == part[..., 2])

    # A few pixels settle it for most pictures in colour.
    return pixels.shape[-1] == 3 and holds(is_grey, pixels[..., ::64, ::64, :]) and holds(is_grey, pixels)


def slabs(array: np.ndarray) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cut ``array`` into runs of whole rows, in order, each small enough to copy freely."""
    values = math.prod(array.shape[1:])
    if values > _SLAB_VALUES and array.ndim > 2 and array.shape[1] > 1:
        for plane in range(len(array)):
            yield from ((slice(plane, plane + 1), *rest) for rest in _runs(array.shape[1:]))
    else:
        yield from _runs(array.shape)


def holds(test: _Pointwise, array: np.ndarray) -> bool:
    """Whether ``test`` is true of every pixel. It stops at the first slab where it is not."""
    return all(test(array[slab]).all() for slab in slabs(array))


def mapped(
    function: _Pointwise, array: np.ndarray, dtype: DTypeLike, shape: tuple[int, ...] = ()
) -> np.ndarray:
    """``function(array)`` as ``dtype``, slab by slab, so that its temporaries stay small.

    ``shape`` is the result's, where ``function`` changes the channel axis.
    """
    result = np.empty(shape or array.shape, dtype)
    for slab in slabs(array):
        result[slab] = function(array[slab])
    return result


def _runs(shape: tuple[int, ...]) -> Iterator[tuple[slice]]:
    step = max(1, _SLAB_VALUES // max(1, math.prod(shape[1:])))
    return ((slice(start, start + step),) for start in range(0, shape[0], step))


def _narrowest(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return _narrowest_16_bit(pixels.astype(np.uint16, copy=False))
    check_finite(pixels)
    for dtype in (np.uint8, np.uint16):
        whole = _as_fractions(pixels, np.dtype(dtype))
        if whole is not None:
            return _narrowest(whole)
    return pixels.astype(np.float32, copy=False)


def _narrowest_16_bit(pixels: np.ndarray) -> np.ndarray:
    """Programs widen 8 bits to 16 by repeating the byte or by shifting it."""
    repeated = holds(lambda part: part >> 8 == part & 255, pixels)
    if repeated or (holds(lambda part: part & 255 == 0, pixels) and pixels.min() < pixels.max()):
        return mapped(lambda part: part >> 8, pixels, np.uint8)
    return pixels


def _as_fractions(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray | None:
    """``pixels`` as integers, if each is a whole number of steps of 1 / full scale, up to rounding."""
    scale = np.float32(full_scale(dtype))
    half_precision = pixels.dtype == np.float16 and dtype == np.uint8
    tolerance = 1e-3 if half_precision else 3e-7

    def is_whole(part: np.ndarray) -> np.ndarray:
        if part.min() < 0 or part.max() > 1:
            return np.zeros(1, bool)
        steps = part.astype(np.float32) * scale
        return np.abs(steps - np.rint(steps)) <= tolerance * steps

    if not holds(is_whole, pixels):
        return None
    return mapped(lambda part: np.rint(part.astype(np.float32) * scale), pixels, dtype)
