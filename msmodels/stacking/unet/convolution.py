"""Convolution and its gradients, for float32 maps of (images, rows, columns, channels).

Weights are (side, side, inputs, outputs), and the outputs are a multiple of `WIDE`.
"""

from functools import lru_cache

import numpy as np

from msmodels.boosting.simd import WIDE, broadcast_wide, load_wide, multiply_add, store
from msmodels.compiled import kernel

_ROWS = 6  # Sums that advance together: as many as fit the sixteen registers of AVX2.
_BLOCK = 256  # Terms whose factors stay in the first-level cache.


def padded(maps: np.ndarray, side: int) -> np.ndarray:
    """``maps`` within the zeros that a filter of this ``side`` reads beyond them."""
    if not (rim := (side - 1) // 2):
        return np.ascontiguousarray(maps)
    count, height, width, channels = maps.shape
    result = np.empty((count, height + 2 * rim, width + 2 * rim, channels), np.float32)
    result[:, :rim] = result[:, -rim:] = result[:, :, :rim] = result[:, :, -rim:] = 0
    result[:, rim:-rim, rim:-rim] = maps
    return result


def convolve(maps: np.ndarray, weights: np.ndarray, stride: int = 1) -> np.ndarray:
    """The filters' responses wherever they lie within the maps, which are already `padded`."""
    if maps.shape[-1] != weights.shape[2] or weights.shape[3] % WIDE:
        raise ValueError(f"Filters of the shape {weights.shape} do not fit maps of {maps.shape}.")
    corners, taps = _offsets(maps.shape, len(weights), stride)
    return _product(maps, corners, taps, weights)


def weight_gradient(maps: np.ndarray, gradient: np.ndarray, side: int, stride: int = 1) -> np.ndarray:
    """The gradient of the weights in `convolve`, from the ``gradient`` of its result."""
    corners, taps = _offsets(maps.shape, side, stride)
    return _product(maps, taps, corners, gradient)


def input_gradient(gradient: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The gradient of the maps before they were padded, for a stride of 1."""
    return convolve(padded(gradient, len(weights)), weights[::-1, ::-1].swapaxes(2, 3))


@lru_cache(32)
def _offsets(shape: tuple[int, ...], side: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each window starts in the flattened maps, and where each of its values lies from there."""
    count, height, width, channels = shape
    images, rows, columns = np.ogrid[:count, : height - side + 1 : stride, : width - side + 1 : stride]
    down, across, channel = np.ogrid[:side, :side, :channels]
    corners = ((images * height + rows) * width + columns) * channels
    return corners.astype(np.uint32), ((down * width + across) * channels + channel).astype(np.uint32)


def _product(maps: np.ndarray, starts: np.ndarray, steps: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """``result[i] = Σⱼ maps.flat[starts[i] + steps[j]] * factors[j]``, without a copy of the windows."""
    result = np.empty((starts.size + _ROWS, factors.shape[-1]), np.float32)
    factors = np.require(factors, np.float32, ["C", "W"]).reshape(steps.size, factors.shape[-1])
    _sum_products(maps.ravel(), starts.ravel(), steps.ravel(), factors, result)
    return result[: starts.size].reshape(*starts.shape, -1)


@kernel
def _sum_products(
    values: np.ndarray, starts: np.ndarray, steps: np.ndarray, factors: np.ndarray, sums: np.ndarray
) -> None:
    """The six rows are written out, because only named values stay in registers. ``sums`` has spare rows."""
    n, last = factors.shape[1] // WIDE, len(starts) - 1
    for first in range(0, len(steps), _BLOCK):
        block = steps[first : first + _BLOCK]
        for i in range(0, len(starts), _ROWS):
            v0, v1 = values[starts[i] :], values[starts[min(i + 1, last)] :]
            v2, v3 = values[starts[min(i + 2, last)] :], values[starts[min(i + 3, last)] :]
            v4, v5 = values[starts[min(i + 4, last)] :], values[starts[min(i + 5, last)] :]
            for part in range(n):
                at = i * n + part
                s0 = s1 = s2 = s3 = s4 = s5 = broadcast_wide(np.float32(0))
                if first:
                    s0, s1 = load_wide(sums, at), load_wide(sums, at + n)
                    s2, s3 = load_wide(sums, at + 2 * n), load_wide(sums, at + 3 * n)
                    s4, s5 = load_wide(sums, at + 4 * n), load_wide(sums, at + 5 * n)
                for j in range(len(block)):
                    factor, step = load_wide(factors, (first + j) * n + part), block[j]
                    s0 = multiply_add(broadcast_wide(v0[step]), factor, s0)
                    s1 = multiply_add(broadcast_wide(v1[step]), factor, s1)
                    s2 = multiply_add(broadcast_wide(v2[step]), factor, s2)
                    s3 = multiply_add(broadcast_wide(v3[step]), factor, s3)
                    s4 = multiply_add(broadcast_wide(v4[step]), factor, s4)
                    s5 = multiply_add(broadcast_wide(v5[step]), factor, s5)
                for row, total in enumerate((s0, s1, s2, s3, s4, s5)):
                    store(sums, at + row * n, total)
