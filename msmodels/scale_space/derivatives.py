"""Derivatives of smoothed maps, and values read along and across the ridges that they show."""

import math
from functools import cache

import cv2
import numpy as np

from msmodels.compiled import kernel
from msmodels.scale_space.gaussian import Level

GAIN = 8
"""Brings a strong edge's response to about 1."""

STEERING_REACH = 14
_TAPS = ((2, 0), (4, 0), (7, 0), (11, 0), (0, 4), (0, 8), (0, STEERING_REACH))  # Pixels across and along.
_DIRECTIONS = 32


def derivatives(level: Level, sigma: float) -> np.ndarray:
    """Scale-normalised derivatives within each plane of the first map, on the level's grid.

    They are the gradient's size, the Hessian's larger and smaller eigenvalue, the gradient's parts down and
    across, and how much more the map curves across than down. If there are more maps, the sum of their
    gradients follows.
    """
    values = level.values
    responses = np.zeros((6 + (len(values) > 1), *values.shape[1:]), np.float32)
    flat, out = values.reshape(len(values), -1), responses.reshape(len(responses), -1)
    _differentiate(flat, values.shape[-1], sigma / level.step, out)
    return responses


def depth_derivatives(level: Level, sigma_in_planes: float) -> np.ndarray:
    """The first and second derivative of the first map from plane to plane."""
    values, steps = level.values[0], max(1, sigma_in_planes)
    responses = np.zeros((2, *values.shape), np.float32)
    responses[0, 1:-1] = GAIN * steps / 2 * (values[2:] - values[:-2])
    responses[1, 1:-1] = GAIN * steps**2 * (values[2:] + values[:-2] - 2 * values[1:-1])
    return responses


def structure(responses: np.ndarray) -> np.ndarray:
    """From `derivatives`, five energies to be averaged over a neighbourhood.

    They are the gradient's size, that size times the cosine and the sine of twice its angle, and the depth
    of valleys and of ridges. The first three are a structure tensor that strong edges do not swamp.
    """
    energies = np.empty((5, *responses.shape[1:]), np.float32)
    _structure(np.ascontiguousarray(responses).reshape(len(responses), -1), energies.reshape(5, -1))
    return energies


def coherence(tensor: np.ndarray) -> np.ndarray:
    """From 0 where edges run every way to 1 where they are parallel, given averaged `structure`."""
    return np.sqrt(tensor[1:2] ** 2 + tensor[2:3] ** 2) / (tensor[:1] + np.float32(0.01))


def steered(values: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> np.ndarray:
    """uint8 ``values`` (planes, rows, columns) at pairs of opposite points around each pixel.

    The pairs lie along and across the direction whose double angle is given. Each gives its lower and its
    higher value, so the result, (2 pairs, planes, rows, columns), does not change when the image turns.
    """
    reach, width = STEERING_REACH, values.shape[-1] + 2 * STEERING_REACH
    result = np.empty((2 * len(_TAPS), *values.shape), np.uint8)
    for number, plane in enumerate(values):
        padded = cv2.copyMakeBorder(plane, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        angles = cv2.phase(cosines[number], sines[number])
        directions = cv2.convertScaleAbs(angles, alpha=_DIRECTIONS / (2 * math.pi))
        np.minimum(directions, _DIRECTIONS, out=directions)  # A NaN would be 255, and past the table.
        _read_pairs(padded.ravel(), directions, _steps() @ (width, 1), reach, number, result)
    return result


def oriented_edges(level: Level) -> np.ndarray:
    """The size of the change in all the maps together along each of four directions, on the level's grid."""
    values = level.values
    edges = np.zeros((4, *values.shape[1:]), np.float32)
    _oriented_edges(values.reshape(len(values), -1), values.shape[-1], edges.reshape(4, -1))
    return edges


@cache
def _steps() -> np.ndarray:
    """(taps, directions, 2): the rows and columns to each tap."""
    angles = np.arange(_DIRECTIONS + 1) * math.pi / _DIRECTIONS
    points = np.array([complex(*tap) for tap in _TAPS])[:, None] * np.exp(1j * angles)
    return np.rint(np.stack([points.imag, points.real], axis=-1)).astype(np.int64)


@kernel
def _differentiate(maps: np.ndarray, width: int, sigma: float, out: np.ndarray) -> None:
    """Rows are laid end to end. What wraps around lands in the rim of the grid, which is never read."""
    first, second = np.float32(GAIN * sigma / 2), np.float32(GAIN * sigma**2 / 2)
    count = maps.shape[1] - 2 * width - 2
    up, row, low = maps[0], maps[0, width:], maps[0, 2 * width :]
    size, down, across = out[0, width + 1 :], out[3, width + 1 :], out[4, width + 1 :]
    for i in range(count):
        dy, dx = first * (low[i + 1] - up[i + 1]), first * (row[i + 2] - row[i])
        down[i], across[i], size[i] = dy, dx, math.sqrt(dy * dy + dx * dx)
    valley, ridge, upright = out[1, width + 1 :], out[2, width + 1 :], out[5, width + 1 :]
    for i in range(count):
        twice = row[i + 1] + row[i + 1]
        yy, xx = second * (up[i + 1] + low[i + 1] - twice), second * (row[i] + row[i + 2] - twice)
        xy = second * np.float32(0.5) * (up[i] + low[i + 2] - up[i + 2] - low[i])
        gap = math.sqrt((xx - yy) * (xx - yy) + xy * xy)
        valley[i], ridge[i], upright[i] = xx + yy + gap, xx + yy - gap, xx - yy
    for other in range(1, len(maps)):
        up, row, low = maps[other], maps[other, width:], maps[other, 2 * width :]
        edges = out[6, width + 1 :]
        for i in range(count):
            edges[i] += first * (abs(low[i + 1] - up[i + 1]) + abs(row[i + 2] - row[i]))


@kernel
def _structure(responses: np.ndarray, out: np.ndarray) -> None:
    size, down, across, cosines, sines = responses[0], responses[3], responses[4], out[1], out[2]
    for i in range(len(size)):
        scale = np.float32(1) / (size[i] + np.float32(1e-6))
        cosines[i] = (across[i] * across[i] - down[i] * down[i]) * scale
        sines[i] = np.float32(2) * across[i] * down[i] * scale
    valley, ridge, sizes, valleys, ridges = responses[1], responses[2], out[0], out[3], out[4]
    for i in range(len(size)):
        sizes[i], valleys[i] = size[i], max(valley[i], np.float32(0))
        ridges[i] = max(-ridge[i], np.float32(0))


@kernel
def _read_pairs(
    padded: np.ndarray, directions: np.ndarray, steps: np.ndarray, reach: int, plane: int, out: np.ndarray
) -> None:
    height, width = directions.shape
    for y in range(height):
        start, own = (y + reach) * (width + 2 * reach) + reach, directions[y]
        for tap in range(len(steps)):
            lower, higher, step = out[2 * tap, plane, y], out[2 * tap + 1, plane, y], steps[tap]
            for x in range(width):
                away = step[own[x]]
                one, other = padded[np.uint64(start + x + away)], padded[np.uint64(start + x - away)]
                lower[x], higher[x] = min(one, other), max(one, other)


@kernel
def _oriented_edges(maps: np.ndarray, width: int, out: np.ndarray) -> None:
    count = maps.shape[1] - 2 * width - 2
    flat, falling, steep, rising = (
        out[0, width + 1 :],
        out[1, width + 1 :],
        out[2, width + 1 :],
        out[3, width + 1 :],
    )
    for number in range(len(maps)):
        up, row, low = maps[number], maps[number, width:], maps[number, 2 * width :]
        weight = np.float32(1 if number else 0.25)  # Hues vary half as much as brightness.
        for i in range(count):
            dy, dx = low[i + 1] - up[i + 1], row[i + 2] - row[i]
            flat[i] += weight * dx * dx
            steep[i] += weight * dy * dy
            falling[i] += weight * dx * dy
    for i in range(count):
        mean, skew = np.float32(0.5) * (flat[i] + steep[i]), falling[i]
        flat[i], steep[i] = math.sqrt(flat[i]), math.sqrt(steep[i])
        falling[i], rising[i] = math.sqrt(abs(mean + skew)), math.sqrt(abs(mean - skew))
