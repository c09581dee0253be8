"""Varied crops of the training images: resized, and with other brightness, contrast and tint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.unet.scores import neighbours

# How far each variation goes either way, in octaves.
_ZOOM = 0.3
_GAMMA = 0.4
_CONTRAST = 0.4
_GAIN = 0.3
_TINT = 0.08
_OFFSET = 0.3  # In standard deviations of the brightness.

_RARE_SHARE = 0.5  # The share of crops whose class is drawn by 1 / √pixels instead of by its pixels.

Examples = Callable[[int], tuple[TiledImage, np.ndarray]]
"""Gives the training image of a number, and its mask of class numbers (planes, rows, columns)."""


@dataclass(frozen=True)
class Crops:
    """Crops around the ``samples``. ``spread`` is the standard deviation of the images' brightness."""

    examples: Examples
    samples: Samples
    spread: float

    def draw(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Values (channels, planes, rows, columns) and class numbers (rows, columns), up to ``side`` wide.

        A volume gives the labelled plane between its two neighbours.
        """
        sample = self._cumulative_odds.searchsorted(rng.random() * self._cumulative_odds[-1])
        image, mask = self.examples(int(self.samples.images[sample]))
        plane, *point = map(int, np.unravel_index(self.samples.positions[sample], image.shape))
        zoom = 2 ** rng.uniform(-_ZOOM, _ZOOM)
        rows, columns = (
            _span(at, round(side / zoom), size, rng) for at, size in zip(point, image.shape[1:], strict=True)
        )
        planes = neighbours(plane, image.shape[0], image.depth_spacing is not None)
        values = image.values((slice(planes[0], planes[-1] + 1), rows, columns))[:, planes - planes[0]]
        size = [min(side, max(1, round(length * zoom))) for length in values.shape[:1:-1]]
        resized = np.array([[cv2.resize(part, size) for part in channel] for channel in values])
        labels = cv2.resize(mask[plane, rows, columns], size, interpolation=cv2.INTER_NEAREST_EXACT)
        release(image.pixels, mask)
        return _in_other_light(resized, self.spread, rng), labels

    @cached_property
    def _cumulative_odds(self) -> np.ndarray:
        """A class is drawn, then one of the images that show it, and then one of its samples there."""
        labels, images = self.samples.labels, self.samples.images
        counts = np.zeros((labels.max() + 1, images.max() + 1))
        np.add.at(counts, (labels, images), 1)
        sizes = np.bincount(labels, self.samples.weights)
        rarity = np.where(sizes > 0, sizes, np.inf) ** -0.5
        odds = (1 - _RARE_SHARE) * sizes / sizes.sum() + _RARE_SHARE * rarity / rarity.sum()
        return np.cumsum(odds[labels] / np.count_nonzero(counts, axis=1)[labels] / counts[labels, images])


def _span(point: int, length: int, size: int, rng: np.random.Generator) -> slice:
    """A range within ``size`` that holds the ``point`` at a random place."""
    length = min(length, size)
    start = min(max(point - int(rng.integers(length)), 0), size - length)
    return slice(start, start + length)


def _in_other_light(values: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Gamma and contrast keep the mean, which only the gain and the offset move."""
    gamma, contrast, gain = (2 ** rng.uniform(-limit, limit) for limit in (_GAMMA, _CONTRAST, _GAIN))
    values = np.maximum(values, 0) + 1e-3
    mean, values = float(values.mean()), np.exp(gamma * np.log(values))
    values *= mean / float(values.mean()) * contrast * gain
    values += mean * (1 - contrast) * gain + spread * rng.uniform(-_OFFSET, _OFFSET)
    if len(values) > 1:
        values *= 2 ** rng.uniform(-_TINT, _TINT, (len(values), 1, 1, 1)).astype(np.float32)
    return values
