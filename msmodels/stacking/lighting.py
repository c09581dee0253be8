"""Differences of exposure and noise between images, which say nothing about their classes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples

_SAMPLED_PIXELS = 2**16
_DARK = 0.05  # A lower median is black background, and no measure of exposure.
_LEAST_IMAGES = 3
_LEAST_SPREAD = 0.03
_LEEWAY = 1.25
_SLIDE_PIXELS = 2**25

_NOISE_WINDOW = 512
_NOISE_BLOCK = 8
_NOISE_FACTOR = 8


@record("segmenter.exposure")
@dataclass(frozen=True)
class Exposure:
    """Images are brought to the ``median`` brightness, by a gain within the ``limits`` that training saw.

    Those of more than ``most_pixels`` are left as they are: a slide's median tells how much of it is bare.
    """

    median: float
    limits: tuple[float, float]
    most_pixels: float = math.inf

    def __post_init__(self) -> None:
        if not (self.median > 0 and 0 < self.limits[0] <= self.limits[1] < 1000):
            raise ValueError("an exposure is out of range")

    @classmethod
    def fit(cls, images: Iterable[TiledImage], samples: Samples) -> "Exposure | None":
        """Only if each class's brightness varies between images, and mostly as the image's median does."""
        count = samples.images.max() + 1
        medians, levels = np.empty(count), np.full((count, samples.labels.max() + 1), np.nan)
        largest = 0
        for number, image in enumerate(images):
            largest = max(largest, math.prod(image.shape[1:]))
            own = samples.of_image(number)
            values = image.normalization(image.pixels_at(own.positions))
            medians[number] = _median(image)
            for label in np.unique(own.labels):
                levels[number, label] = math.log(max(values[own.labels == label].mean(), _DARK))
        if count < _LEAST_IMAGES or medians.min() < _DARK:
            return None
        levels = levels[:, np.isfinite(levels).any(axis=0)]
        before, after = (
            np.nanvar(part, axis=0).mean() for part in (levels, levels - np.log(medians)[:, None])
        )
        if before < _LEAST_SPREAD**2 or after > before / 2:
            return None
        median = float(np.median(medians))
        limits = float(median / medians.max() / _LEEWAY), float(median / medians.min() * _LEEWAY)
        return cls(median, limits, max(_SLIDE_PIXELS, largest))


def gain(image: TiledImage, exposure: Exposure | None) -> float:
    """What the image's values are to be multiplied by."""
    if exposure is None or math.prod(image.shape[1:]) > exposure.most_pixels:
        return 1.0
    return float(np.clip(exposure.median / max(_median(image), _DARK), *exposure.limits))


def for_training(image: TiledImage, exposure: Exposure | None, noisy: bool) -> TiledImage:
    """A training image. If ``noisy``, patches of it get more noise, so that no stage relies on its level."""
    return replace(image, gain=gain(image, exposure), noise=_NOISE_FACTOR * _noise(image) if noisy else 0.0)


def _median(image: TiledImage) -> float:
    step = math.ceil(math.sqrt(math.prod(image.shape) / _SAMPLED_PIXELS))
    values = image.normalization(image.region((slice(None), *[slice(None, None, step)] * 2)))
    release(image.pixels)
    return float(np.median(values.mean(axis=-1)))


def _noise(image: TiledImage) -> float:
    """The size of the finest detail in the calmest parts of the middle of the image."""
    plane, *middles = (size // 2 for size in image.shape)
    rows, columns = (
        slice(max(0, middle - _NOISE_WINDOW // 2), middle + _NOISE_WINDOW // 2) for middle in middles
    )
    brightness = image.normalization(image.region((slice(plane, plane + 1), rows, columns))[0]).mean(axis=-1)
    detail = brightness - cv2.GaussianBlur(brightness, (0, 0), 1)
    return math.sqrt(max(0, np.quantile(cv2.blur(detail**2, (_NOISE_BLOCK, _NOISE_BLOCK)), 0.1)))
