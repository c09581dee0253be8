"""One image as the stages see it: in tiles, with its pixel features."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import cv2
import numpy as np

from msmodels.imaging.normalization import Normalization
from msmodels.scale_space.boxes import Box, Shape, grow, overlapping_least, part_in, whole, within
from msmodels.scale_space.resampling import resample_from
from msmodels.stacking.features import ALIGNMENT, PixelFeatures, PlaneSelection, feature_planes
from msmodels.stacking.tiling.tile_cache import TileCache

Result = TypeVar("Result")

TILE_PIXELS = 3 * 2**19

_TILE_DEPTH = 6  # Channels and classes beyond so many make tiles smaller in proportion.
_VOLUME_SLAB = 8  # Context reaches less far through a volume than across it, so its tiles are flat.
_USUAL_REACH = 80
_NOISE_PERIOD = 512
_NOISE_PATCH = 64


class _Tiles(NamedTuple):
    cache: TileCache
    needed: Callable[[PlaneSelection], bool]


@dataclass(frozen=True)
class TiledImage:
    """An image as the stages read it. Its canonical ``pixels`` are read only by indexing, a region at a time.

    ``depth_spacing`` is the distance between planes in pixels, and ``None`` for a flat image. ``described``
    holds the feature planes, whole or by tile; without it they are computed whenever they are read.
    ``class_scores`` holds those of each `ScoreSource`. ``gain`` corrects the exposure, and ``noise`` is the
    strength of the noise that training adds to the pixels.
    """

    pixels: np.ndarray
    normalization: Normalization
    features: tuple[PixelFeatures, ...]
    depth_spacing: float | None = None
    described: tuple[np.ndarray, ...] | _Tiles | None = None
    class_scores: tuple[np.ndarray, ...] = ()
    gain: float = 1.0
    noise: float = 0.0
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> Shape:
        """(planes, rows, columns)."""
        return (1, *self.pixels.shape[:-1])[-3:]

    def region(self, box: Box) -> np.ndarray:
        """Canonical pixels (planes, rows, columns, channels)."""
        return part_in(self.pixels, box, channels=True)

    def pixels_at(self, positions: np.ndarray) -> np.ndarray:
        """Canonical pixels (positions, channels), at positions in the flattened image."""
        return self.pixels[np.unravel_index(positions, self.pixels.shape[:-1])]

    def tiles(self, n_classes: int = 0) -> list[Box]:
        depth = max(_TILE_DEPTH, self.normalization.channels + n_classes)
        margins = _USUAL_REACH / max(self.depth_spacing or 1, _VOLUME_SLAB), _USUAL_REACH, _USUAL_REACH
        return overlapping_least(self.shape, TILE_PIXELS * _TILE_DEPTH // depth, margins)

    def with_planes(self, needed: Callable[[PlaneSelection], bool] = lambda _: True) -> "TiledImage":
        """The image with its features computed once for all stages.

        If it is more than one tile, each is described when it is first read, and only what is ``needed`` is
        there when it is read again.
        """
        if self.described is not None:
            return self
        if len(self.tiles()) > 1:
            return replace(self, described=_Tiles(TileCache(), needed))
        return replace(self, described=self.planes(whole(self.shape))[0])

    def shared(self, function: Callable[["TiledImage", Box], Result], box: Box) -> Result:
        """``function(self, box)``, computed once for all stages of an image that is `described` whole."""
        if not isinstance(self.described, tuple):
            return function(self, box)
        if (key := (function, str(box))) not in self._shared:
            self._shared[key] = function(self, box)
        return self._shared[key]

    def resampled(self, size: tuple[int, ...], box: Box) -> np.ndarray:
        """Part of the image at another ``size``, normalised and channels first, without gain or noise."""
        return resample_from(
            lambda part: np.moveaxis(self.normalization(self.region(part)), -1, 0), self.shape[1:], size, box
        )

    def values(self, box: Box) -> np.ndarray:
        """Normalised float32 values, (channels, planes, rows, columns)."""
        values = np.moveaxis(self.normalization(self.region(box)), -1, 0).copy()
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
        if isinstance(self.described, _Tiles):
            return self._kept_planes(box, self.described)
        if self.described is not None:
            return self.described, whole(self.shape)
        return self._new_planes(box, self.features, box)

    def selections(self, source: PixelFeatures) -> tuple[PlaneSelection, ...]:
        return source.selections(self.normalization.channels, self.depth_spacing is not None)

    def _kept_planes(self, box: Box, tiles: _Tiles) -> tuple[tuple[np.ndarray, ...], Box]:
        selections = [list(filter(tiles.needed, self.selections(source))) for source in self.features]
        distance = max((selection.distance for own in selections for selection in own), default=0)
        near = self.around(box, distance, planes=0)
        kept = {number: tiles.cache.get((number, str(box))) for number in range(len(selections))}
        missing = [number for number, planes in kept.items() if planes is None]
        if missing:
            described, outer = self._new_planes(box, [self.features[number] for number in missing], near)
            for number, planes in zip(missing, described, strict=True):
                wanted = np.zeros(len(planes), bool)
                for selection in selections[number]:
                    wanted[selection.planes] = True
                tiles.cache.put((number, str(box)), planes[:, *within(near, outer)], wanted)
            if len(missing) == len(kept):
                return described, outer
            for number, planes in zip(missing, described, strict=True):
                kept[number] = np.ascontiguousarray(planes[:, *within(near, outer)])
        return cast(tuple[np.ndarray, ...], tuple(kept.values())), near

    def _new_planes(
        self, box: Box, sources: Sequence[PixelFeatures], least: Box
    ) -> tuple[tuple[np.ndarray, ...], Box]:
        """The planes of ``sources`` that are right for ``box``, in a box that covers at ``least`` another."""
        reaches = [self.around(box, source.reach, ALIGNMENT, source.reach_in_planes) for source in sources]
        reaches.append(grow(least, (0, 0, 0), self.shape, (1, ALIGNMENT, ALIGNMENT)))
        outer = tuple(
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*reaches, strict=True)
        )
        values = self.values(outer)
        return tuple(feature_planes(source, values, self.depth_spacing) for source in sources), outer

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
