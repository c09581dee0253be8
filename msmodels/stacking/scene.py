"""One image as the stages see it: in tiles, with its pixel features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

import cv2
import numpy as np

from msmodels.reading.normalization import Normalization
from msmodels.scale_space.boxes import Box, Shape, grow, tiles, whole
from msmodels.stacking.features import ALIGNMENT, PixelFeatures, feature_planes

Result = TypeVar("Result")

TILE_PIXELS = 3 * 2**19

_TILE_DEPTH = 6  # Channels and classes beyond so many make tiles smaller in proportion.
_VOLUME_SLAB = 8  # Context reaches less far through a volume than across it, so its tiles are flat.
_NOISE_PERIOD = 512
_NOISE_PATCH = 64


@dataclass(frozen=True)
class Scene:
    """Canonical ``pixels`` as (planes, rows, columns, channels), which may lie on disk.

    ``depth_spacing`` is the distance between planes in pixels, and ``None`` for a flat image. ``described``
    holds each source's planes for the whole image; without it they are computed for each tile as needed.
    A ``guide`` is a pretrained network's opinion, on a coarse grid that covers the scene at any size.
    ``gain`` corrects the exposure, and ``noise`` is the strength of what training adds to the pixels.
    """

    pixels: np.ndarray
    normalization: Normalization
    features: tuple[PixelFeatures, ...]
    depth_spacing: float | None = None
    described: tuple[np.ndarray, ...] | None = None
    guide: np.ndarray | None = None
    gain: float = 1.0
    noise: float = 0.0
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        normalization: Normalization,
        features: tuple[PixelFeatures, ...],
        depth_spacing: float | None,
    ) -> "Scene":
        """From canonical pixels, with or without an axis of planes."""
        return cls(pixels if pixels.ndim == 4 else pixels[None], normalization, features, depth_spacing)

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[:3]

    def tiles(self, n_classes: int = 0) -> list[Box]:
        depth = max(_TILE_DEPTH, self.normalization.channels + n_classes)
        return tiles(
            self.shape, TILE_PIXELS * _TILE_DEPTH // depth, max(self.depth_spacing or 1, _VOLUME_SLAB)
        )

    def with_planes(self) -> "Scene":
        """The scene with its features computed once for all stages, if it is no more than one tile."""
        if self.described is not None or len(self.tiles()) > 1:
            return self
        return replace(self, described=self.planes(whole(self.shape))[0])

    def shared(self, function: Callable[["Scene", Box], Result], box: Box) -> Result:
        """``function(self, box)``, computed once for all stages if it is for all of a `described` scene."""
        if self.described is None or box != whole(self.shape):
            return function(self, box)
        if function not in self._shared:
            self._shared[function] = function(self, box)
        return self._shared[function]

    def normalized(self, crop: np.ndarray) -> np.ndarray:
        """Any of the pixels, with channels first, before the gain and the noise."""
        return np.moveaxis(self.normalization(np.moveaxis(crop, 0, -1)), -1, 0)

    def image(self, box: Box) -> np.ndarray:
        """Normalised float32 values, (channels, planes, rows, columns)."""
        values = np.moveaxis(self.normalization(self.pixels[box]), -1, 0).copy()
        if self.noise:
            planes, rows, columns = (np.arange(side.start, side.stop) for side in box)
            # The strength is the image's own, so it also gives each image another part of the pattern.
            starts = np.random.default_rng(round(self.noise * 2**30)).integers(
                _NOISE_PERIOD, size=(self.shape[0], 2)
            )
            for number, (top, left) in enumerate(starts[planes]):
                pattern = (
                    _noise_pattern().take(top + rows, 0, mode="wrap").take(left + columns, 1, mode="wrap")
                )
                values[:, number] += np.float32(self.noise) * pattern
        if self.gain != 1:
            values *= np.float32(self.gain)
        return values

    def planes(self, box: Box) -> tuple[tuple[np.ndarray, ...], Box]:
        """Each source's uint8 features, (count, planes, rows, columns), and the wider box they cover."""
        if self.described is not None:
            return self.described, whole(self.shape)
        reaches = [
            self.around(box, source.reach, ALIGNMENT, source.reach_in_planes) for source in self.features
        ]
        outer = tuple(
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*reaches, strict=True)
        )
        image = self.image(outer)
        return tuple(feature_planes(source, image, self.depth_spacing) for source in self.features), outer

    def around(self, box: Box, reach: int, align: int = 1, planes: int | None = None) -> Box:
        """``box`` and all of the image within ``reach`` pixels of it, but no more than so many ``planes``."""
        depth = math.ceil(reach / (self.depth_spacing or 1)) + 2 if reach else 0
        return grow(
            box,
            (depth if planes is None else min(depth, planes), reach, reach),
            self.shape,
            (1, align, align),
        )


@cache
def _noise_pattern() -> np.ndarray:
    """White noise whose strength drifts from 0 to 1, and is 0 over half of the area."""
    rng, side = np.random.default_rng(0), _NOISE_PERIOD // _NOISE_PATCH
    strength = cv2.resize(rng.uniform(-1, 1, (side, side)).astype(np.float32), (_NOISE_PERIOD, _NOISE_PERIOD))
    return np.maximum(strength, 0) * rng.standard_normal(strength.shape, np.float32)
