"""How bright and how coloured an image is, and how its colours vary together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from msmodels.batches import by_stack
from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.descriptors.pyramid import FAINTEST_CONTRAST
from msmodels.descriptors.vectorize import covariances, log_euclidean
from msmodels.model_file.records import record
from msmodels.scale_space.ragged import Planes

QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])

_SAMPLES = 4096
_DARK = 0.05
_SPREAD_GAIN = 30  # Lifts the variances of faint hues above the floor of `log_euclidean`.
_BINOMIAL, _CURVATURE = np.array([1, 4, 6, 4, 1]) / 16, (0.5, -1, 0.5)
# Lighting and staining vary between sessions, so these descriptors start with a low weight.
_PRIOR = np.array([0.2])


@record("brightness")
@dataclass(frozen=True)
class Brightness(Descriptor):
    """Quantiles of the mean of the channels."""

    scales = (1.0,)
    prior = _PRIOR
    directed = False
    pooled = True

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return np.array(by_stack(lambda pixels: _quantiles(pixels.mean(axis=1)), shared(images, _samples)))


@record("colour")
@dataclass(frozen=True)
class Colour(Descriptor):
    """Quantiles of each channel's share of a pixel's light, which exposure hardly changes."""

    scales = (1.0,)
    prior = 2 * _PRIOR
    directed = False
    pooled = True

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        def quantiles(pixels: np.ndarray) -> np.ndarray:
            light = np.maximum(pixels, 0) + _DARK
            return _quantiles(light / light.sum(axis=1, keepdims=True))

        return np.array(by_stack(quantiles, shared(images, _samples)))


@record("colour-covariance")
@dataclass(frozen=True)
class ColourCovariance(Descriptor):
    """How brightness and hue vary together, as the logarithm of a covariance. A grey image has none.

    Its planes are the mean of the channels' logarithms and the differences between neighbouring ones, each
    standardised, so a stronger stain or a tinted light changes little. At a pixel it takes each plane, its
    detail at two widths, and the size of that detail.
    """

    scales = (2.0, 4.0, 8.0)
    prior = np.full(3, 1 / 3)
    directed = False
    pooled = True

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        if images[0].shape[2] == 1:
            return np.zeros((len(images), len(self.scales), 1))
        channels, moments = shared(images, Planes.of_channels), []
        for _ in self.scales:
            channels = [channel.filtered(_BINOMIAL, _BINOMIAL).thinned() for channel in channels]
            parts = np.split(_hue_features(channels), channels[0].starts[1:-1], axis=1)
            moments.append([values @ values.T for values in parts])
        return log_euclidean(covariances(np.array(moments, float))).swapaxes(0, 1)


@record("colour-spread")
@dataclass(frozen=True)
class ColourSpread(Descriptor):
    """How far brightness and hue vary, as the logarithm of a covariance. A grey image has none.

    At a pixel it takes the mean of the channels' logarithms, their differences, and the slope of each. Unlike
    in `ColourCovariance` they are not standardised, so a faint pattern differs from a strong one.
    """

    scales = (1.0,)
    prior = np.array([0.6])
    directed = False
    pooled = True

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        if images[0].shape[2] == 1:
            return np.zeros((len(images), 1, 1))
        return log_euclidean(shared(images, _spreads))[:, None]


@record("contrast")
@dataclass(frozen=True)
class Contrast(Descriptor):
    """The part of `ColourSpread` that concerns brightness, which a grey image has too."""

    scales = (1.0,)
    prior = _PRIOR
    directed = False
    pooled = True

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        channels = images[0].shape[2]
        return log_euclidean(shared(images, _spreads)[:, ::channels, ::channels])[:, None]


def _spreads(images: Sequence[np.ndarray]) -> np.ndarray:
    return _SPREAD_GAIN * np.array(by_stack(_spread, images))


def _spread(stack: np.ndarray) -> np.ndarray:
    """(images, rows, columns, channels) to covariances, from a few thousand squares of 3 × 3 pixels."""
    count, height, width, channels = stack.shape
    step = _step(height, width)
    rows, columns = (np.arange((size - 1) % step // 2, size, step) for size in (height, width))
    corners = [
        stack.take(rows + down, 1, mode="clip").take(columns + right, 2, mode="clip")
        for down, right in ((-1, -1), (1, 1), (-1, 1), (1, -1))
    ]
    logs = np.log(np.maximum(corners, 0) + _DARK).reshape(4, count, -1, channels)
    axes = helmert(channels, full=True).astype(np.float32)
    axes[0] = 1 / channels
    a, b, c, d = axes @ logs.mT
    values = np.concatenate([a + b + c + d, np.sqrt((a - b) ** 2 + (c - d) ** 2)], axis=1) / 4
    values -= values.mean(axis=2, keepdims=True)
    return (values @ values.mT).astype(float) / values.shape[2]


def _hue_features(channels: list[Planes]) -> np.ndarray:
    """(features and a 1, pixels)."""
    logs = np.log(np.maximum([channel.values for channel in channels], 0) + _DARK)
    features = np.ones((5 * len(logs) + 1, logs.shape[1]), np.float32)
    planes, wide, narrow = np.split(features[: 3 * len(logs)], 3)
    for number, values in enumerate((logs.mean(axis=0), *np.diff(logs, axis=0))):
        own = Planes(values, channels[0].shapes).standardised(FAINTEST_CONTRAST)
        planes[number], wide[number] = own.values, own.values - own.blurred(13, 3).values
        narrow[number] = own.filtered(_CURVATURE, [1]).values + own.filtered([1], _CURVATURE).values
    np.abs(features[len(logs) : 3 * len(logs)], out=features[3 * len(logs) : -1])
    return features


def _step(height: int, width: int) -> int:
    return math.ceil(math.sqrt(height * width / _SAMPLES))


def _samples(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A few thousand pixels of each image, (channels, rows, columns)."""
    steps = (_step(*image.shape[:2]) for image in images)
    return [image[::step, ::step].transpose(2, 0, 1) for image, step in zip(images, steps, strict=True)]


def _quantiles(planes: np.ndarray) -> np.ndarray:
    """(images, ..., rows, columns) to (images, 1, quantiles of each plane)."""
    values = np.sort(planes.reshape(*planes.shape[:-2], -1))
    return values[..., (QUANTILES * values.shape[-1]).astype(int)].reshape(len(planes), 1, -1)
