"""The default pixel features: colour, edges, ridges and texture at five scales."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from msmodels.compiled import kernel
from msmodels.model_file.records import record
from msmodels.scale_space.gaussian import Level, smooth
from msmodels.stacking.features import PixelFeatures, as_bytes

_SCALES = (1, 2, 4, 8, 16)
_TEXTURE_SCALES = (4, 12)
_GAIN = 8  # Brings a strong edge's response to about 1, where companding starts to saturate.


@record("features.filter_bank")
@dataclass(frozen=True)
class FilterBank(PixelFeatures):
    reach: ClassVar[int] = 80

    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        colours = opponent_colours(image)
        planes, spacing = [as_bytes(colours)], depth_spacing or 1
        for sigma in _SCALES:
            level = smooth(colours, sigma, None, spacing)
            responses = _responses(level, sigma, depth_spacing)
            planes += [level.refine(as_bytes(level.values)), level.refine(_companded(responses))]
            if sigma == _SCALES[0]:
                fine = level.refine(level.values)
                detail = colours[:1] - fine[:1]
                energies = np.concatenate([_energies(level.refine(responses)), _GAIN * np.abs(detail)])
                planes.append(_companded(_GAIN * detail))
            elif sigma >= 8:
                planes.append(_companded(_GAIN / 2 * (fine - level.refine(level.values))))
        for sigma in _TEXTURE_SCALES:
            level = smooth(energies, sigma, None, spacing)
            size, along, diagonal = level.values[:3]
            coherence = np.hypot(along, diagonal) / (size + 0.01)
            planes.append(level.refine(_companded(np.concatenate([level.values, coherence[None]]))))
        return np.concatenate(planes)


def opponent_colours(image: np.ndarray) -> np.ndarray:
    """Brightness first, then for RGB two hues that shading leaves alone, or else the channels themselves."""
    if len(image) == 1:
        return image
    brightness = image.mean(axis=0, keepdims=True)
    if len(image) != 3:
        return np.concatenate([brightness, image])
    red, green, blue = image
    hues = np.stack([red - green, (red + green) / 2 - blue])
    return np.concatenate([brightness, 0.5 + 0.4 * hues / (image.max(axis=0).clip(min=0) + 0.15)])


def _responses(level: Level, sigma: float, depth_spacing: float | None) -> np.ndarray:
    """Scale-normalised derivatives on the level's grid."""
    values = level.values
    count = 6 + (len(values) > 1) + 2 * (depth_spacing is not None)
    responses = np.zeros((count, *values.shape[1:]), np.float32)
    flat = values.reshape(len(values), -1)
    _differentiate(flat, values.shape[-1], sigma / level.step, responses.reshape(count, -1))
    if depth_spacing is not None and values.shape[1] > 1:
        brightness, steps = values[0], max(1, sigma / depth_spacing)
        responses[-2, 1:-1] = _GAIN * steps / 2 * (brightness[2:] - brightness[:-2])
        responses[-1, 1:-1] = _GAIN * steps**2 * np.diff(brightness, 2, axis=0)
    return responses


def _energies(responses: np.ndarray) -> np.ndarray:
    down, across, size, valley, ridge = responses[:5]
    scale = 1 / (size + np.float32(1e-6))
    orientation = (across**2 - down**2) * scale, 2 * across * down * scale
    return np.stack([size, *orientation, np.maximum(valley, 0), np.maximum(-ridge, 0)])


def _companded(values: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape, np.uint8)
    _compand(values.reshape(-1), result.reshape(-1))
    return result


@kernel
def _compand(values: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(values)):
        size = abs(values[i])
        root = np.float32(127) * math.sqrt(size / (size + np.float32(1)))
        result[i] = np.int32(np.float32(128.5) + math.copysign(root, values[i]))


@kernel
def _differentiate(colours: np.ndarray, width: int, sigma: float, out: np.ndarray) -> None:
    """Rows are laid end to end. What wraps around lands in the rim of the grid, which is never read."""
    first, second = np.float32(_GAIN * sigma / 2), np.float32(_GAIN * sigma**2 / 2)
    count = colours.shape[1] - 2 * width - 2
    up, row, low = colours[0], colours[0, width:], colours[0, 2 * width :]
    down, across, size = out[0, width + 1 :], out[1, width + 1 :], out[2, width + 1 :]
    for i in range(count):
        dy, dx = first * (low[i + 1] - up[i + 1]), first * (row[i + 2] - row[i])
        down[i], across[i], size[i] = dy, dx, math.sqrt(dy * dy + dx * dx)
    valley, ridge, upright = out[3, width + 1 :], out[4, width + 1 :], out[5, width + 1 :]
    for i in range(count):
        twice = row[i + 1] + row[i + 1]
        yy, xx = second * (up[i + 1] + low[i + 1] - twice), second * (row[i] + row[i + 2] - twice)
        xy = second * np.float32(0.5) * (up[i] + low[i + 2] - up[i + 2] - low[i])
        gap = math.sqrt((xx - yy) * (xx - yy) + xy * xy)
        valley[i], ridge[i], upright[i] = xx + yy + gap, xx + yy - gap, xx - yy
    for channel in range(1, len(colours)):
        up, row, low = colours[channel], colours[channel, width:], colours[channel, 2 * width :]
        edges = out[6, width + 1 :]
        for i in range(count):
            edges[i] += first * (abs(low[i + 1] - up[i + 1]) + abs(row[i + 2] - row[i]))
