"""How bright and how coloured an image is, wherever that may be in it."""

import math
from dataclasses import dataclass

import numpy as np

from msmodels.descriptors.descriptor import Descriptor
from msmodels.model_file.records import record

QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])

_SAMPLES = 4096
_DARK = 0.05
# Light and stain change from one occasion to the next, so these count only as far as they prove their worth.
_PRIOR = np.array([0.25])


@record("brightness")
@dataclass(frozen=True)
class Brightness(Descriptor):
    """Quantiles of the mean of the channels."""

    scales = (1.0,)
    prior = _PRIOR

    def describe(self, image: np.ndarray) -> np.ndarray:
        return _quantiles(_sample(image).mean(axis=0, keepdims=True))


@record("colour")
@dataclass(frozen=True)
class Colour(Descriptor):
    """Quantiles of each channel's share of a pixel's light, which exposure hardly changes."""

    scales = (1.0,)
    prior = _PRIOR

    def describe(self, image: np.ndarray) -> np.ndarray:
        light = np.maximum(_sample(image), 0) + _DARK
        return _quantiles(light / light.sum(axis=0))


def _sample(image: np.ndarray) -> np.ndarray:
    """A few thousand pixels, (channels, pixels)."""
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _SAMPLES))
    return np.ascontiguousarray(image[::step, ::step].transpose(2, 0, 1)).reshape(image.shape[2], -1)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[:, (QUANTILES * values.shape[1]).astype(int)].reshape(1, -1)
