"""One image as the stages see it: in tiles, with its pixel features."""

import math
from dataclasses import dataclass, replace

import numpy as np

from msmodels.reading.normalization import Normalization
from msmodels.scale_space.boxes import Box, Shape, grow, tiles, whole, within
from msmodels.stacking.features import ALIGNMENT, PixelFeatures, feature_planes

TILE_PIXELS = 2**21


@dataclass(frozen=True)
class Scene:
    """Canonical ``pixels`` as (planes, rows, columns, channels), which may lie on disk.

    ``depth_spacing`` is the distance between planes in pixels, and ``None`` for a flat image. ``described``
    holds the feature planes of the whole image; without it they are computed for each tile as needed.
    A ``guide`` is a pretrained network's opinion, on a coarse grid that covers the scene at any size.
    """

    pixels: np.ndarray
    normalization: Normalization
    features: tuple[PixelFeatures, ...]
    depth_spacing: float | None = None
    described: np.ndarray | None = None
    guide: np.ndarray | None = None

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

    @property
    def tiles(self) -> list[Box]:
        return tiles(self.shape, TILE_PIXELS, self.depth_spacing or 1)

    def with_planes(self) -> "Scene":
        """The scene with its features computed once for all stages, if it is no more than one tile."""
        if self.described is not None or math.prod(self.shape) > TILE_PIXELS:
            return self
        return replace(self, described=self.planes(whole(self.shape)))

    def image(self, box: Box) -> np.ndarray:
        """Normalised float32 values, (channels, planes, rows, columns)."""
        return np.ascontiguousarray(np.moveaxis(self.normalization(self.pixels[box]), -1, 0))

    def planes(self, box: Box) -> np.ndarray:
        """uint8 pixel features, (count, planes, rows, columns)."""
        if self.described is not None:
            return self.described[:, *box]
        outer = self.around(box, max(source.reach for source in self.features), ALIGNMENT)
        image = self.image(outer)
        parts = [feature_planes(source, image, self.depth_spacing) for source in self.features]
        return np.concatenate([part[:, *within(box, outer)] for part in parts])

    def around(self, box: Box, reach: int, align: int = 1) -> Box:
        """``box`` and all of the image within ``reach`` pixels of it."""
        depth = math.ceil(reach / (self.depth_spacing or 1)) + 2 if reach else 0
        return grow(box, (depth, reach, reach), self.shape, (1, align, align))
