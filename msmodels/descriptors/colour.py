"""How bright and how coloured an image is, and how its colours vary together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.descriptors.embeddings import covariances, log_euclidean
from msmodels.descriptors.pyramid import standardised
from msmodels.model_file.records import record

QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])

_SAMPLES = 4096
_DARK = 0.05
# Light and stain change from one occasion to the next, so these count only as far as they prove their worth.
_PRIOR = np.array([0.15])


@record("brightness")
@dataclass(frozen=True)
class Brightness(Descriptor):
    """Quantiles of the mean of the channels."""

    scales = (1.0,)
    prior = _PRIOR

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return np.array(
            [_quantiles(pixels.sum(axis=0)[None] / len(pixels)) for pixels in shared(images, _sample)]
        )


@record("colour")
@dataclass(frozen=True)
class Colour(Descriptor):
    """Quantiles of each channel's share of a pixel's light, which exposure hardly changes."""

    scales = (1.0,)
    prior = _PRIOR

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        lights = (np.maximum(pixels, 0) + _DARK for pixels in shared(images, _sample))
        return np.array([_quantiles(light / light.sum(axis=0)) for light in lights])


@record("colour-covariance")
@dataclass(frozen=True)
class ColourCovariance(Descriptor):
    """How brightness and hue vary together, as the logarithm of a covariance. A grey image has none.

    Its planes are the mean of the channels' logarithms and the differences between neighbouring ones, each
    standardised, so a stronger stain or a tinted light changes little. At a pixel it takes each plane, its
    detail at two widths, and the size of that detail.
    """

    scales = (2.0, 4.0, 8.0)
    prior = np.full(3, 0.5 / 3)

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        if images[0].shape[2] == 1:
            return np.zeros((len(images), len(self.scales), 1))
        return log_euclidean(covariances(np.array([list(self._moments(image)) for image in images], float)))

    def _moments(self, image: np.ndarray) -> Iterator[np.ndarray]:
        channels = cv2.split(image)
        for _ in self.scales:
            channels = [cv2.pyrDown(channel) for channel in channels]
            logs = np.log(np.maximum(channels, 0) + _DARK)
            planes = [standardised(plane) for plane in (logs.mean(axis=0), *np.diff(logs, axis=0))]
            details = [plane - cv2.GaussianBlur(plane, (13, 13), 3) for plane in planes]
            details += [cv2.Laplacian(plane, -1, scale=0.5) for plane in planes]
            values = np.array([*planes, *details, *np.abs(details), np.ones_like(planes[0])])
            values = values.reshape(len(values), -1)
            yield values @ values.T


def _sample(image: np.ndarray) -> np.ndarray:
    """A few thousand pixels, (channels, pixels)."""
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _SAMPLES))
    return np.ascontiguousarray(image[::step, ::step].transpose(2, 0, 1)).reshape(image.shape[2], -1)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[:, (QUANTILES * values.shape[1]).astype(int)].reshape(1, -1)
