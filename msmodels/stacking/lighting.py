"""Differences of exposure and noise between images, which say nothing about their classes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.storage import release
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples

_SAMPLED_PIXELS = 2**16
_DARK = 0.05  # A lower median is black background, and no measure of exposure.
_LEAST_IMAGES = 3
_LEAST_SPREAD = 0.03
_LEEWAY = 1.25

_NOISE_WINDOW = 512
_NOISE_BLOCK = 8
_NOISE_FACTOR = 8


@record("segmenter.exposure")
@dataclass(frozen=True)
class Exposure:
    """Images are brought to the ``median`` brightness, by a gain within the ``limits`` that training saw."""

    median: float
    limits: tuple[float, float]

    def __post_init__(self) -> None:
        if not (self.median > 0 and 0 < self.limits[0] <= self.limits[1] < 1000):
            raise ValueError("an exposure is out of range")

    @classmethod
    def fit(cls, scenes: Iterable[TiledImage], samples: Samples) -> "Exposure | None":
        """Only if each class's brightness varies between images, and mostly as the image's median does."""
        count = samples.images.max() + 1
        medians, levels = np.empty(count), np.full((count, samples.labels.max() + 1), np.nan)
        for image, scene in enumerate(scenes):
            own = samples.of_image(image)
            values = scene.normalization(scene.pixels[np.unravel_index(own.positions, scene.shape)])
            medians[image] = _median(scene)
            for label in np.unique(own.labels):
                levels[image, label] = math.log(max(values[own.labels == label].mean(), _DARK))
        if count < _LEAST_IMAGES or medians.min() < _DARK:
            return None
        levels = levels[:, np.isfinite(levels).any(axis=0)]
        before, after = (
            np.nanvar(part, axis=0).mean() for part in (levels, levels - np.log(medians)[:, None])
        )
        if before < _LEAST_SPREAD**2 or after > before / 2:
            return None
        median = float(np.median(medians))
        return cls(median, (float(median / medians.max() / _LEEWAY), float(median / medians.min() * _LEEWAY)))


def gain(scene: TiledImage, exposure: Exposure | None) -> float:
    """What the scene's values are to be multiplied by."""
    if exposure is None:
        return 1.0
    return float(np.clip(exposure.median / max(_median(scene), _DARK), *exposure.limits))


def for_training(scene: TiledImage, exposure: Exposure | None, noisy: bool) -> TiledImage:
    """A training scene. If ``noisy``, patches of it get more noise, so that no stage relies on its level."""
    return replace(scene, gain=gain(scene, exposure), noise=_NOISE_FACTOR * _noise(scene) if noisy else 0.0)


def _median(scene: TiledImage) -> float:
    step = math.ceil(math.sqrt(math.prod(scene.shape) / _SAMPLED_PIXELS))
    values = scene.normalization(scene.pixels[:, ::step, ::step])
    release(scene.pixels)
    return float(np.median(values.mean(axis=-1)))


def _noise(scene: TiledImage) -> float:
    """The size of the finest detail in the calmest parts of the middle of the scene."""
    plane, *middles = (size // 2 for size in scene.shape)
    rows, columns = (
        slice(max(0, middle - _NOISE_WINDOW // 2), middle + _NOISE_WINDOW // 2) for middle in middles
    )
    brightness = scene.normalization(scene.pixels[plane, rows, columns]).mean(axis=-1)
    detail = brightness - cv2.GaussianBlur(brightness, (0, 0), 1)
    return math.sqrt(max(0, np.quantile(cv2.blur(detail**2, (_NOISE_BLOCK, _NOISE_BLOCK)), 0.1)))
