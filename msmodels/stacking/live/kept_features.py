"""The images of a live segmenter. Their features are computed a tile at a time, when first needed."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from msmodels.errors import InputError, naming
from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec, as_picture
from msmodels.imaging.conforming.own_scale import on_own_scale
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.normalization import Normalization, thinned
from msmodels.imaging.picture import Picture
from msmodels.reading.images import canonical, open_image
from msmodels.reading.settings import ImageReading
from msmodels.scale_space.boxes import Box, Shape, intersection, tiles, within
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry, Spacing
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.masks import Image, spacing_of_each, with_spacing
from msmodels.threads import thread_imap

KEPT_BYTES = 2**30

_TILE_PIXELS = 2**19
_OPEN_IMAGES = 4
_SURVEYED_IMAGES = 16

Source = Image | str | os.PathLike[str]


@dataclass(frozen=True)
class DescribedTile:
    """A tile as an ``image`` of its own, with its features. That covers the ``box`` of the whole image."""

    image: TiledImage
    box: Box
    n_bytes: int


class KeptFeatures:
    """The most recently used tiles stay in memory, up to `KEPT_BYTES`.

    A few images decide the normalisation of all, so that the features do not depend on which are painted.
    """

    def __init__(
        self,
        images: Sequence[Source],
        names: Sequence[str],
        features: tuple[PixelFeatures, ...],
        spacing: Any,
        volumes: bool,
    ) -> None:
        self._images, self._names, self._features, self._volumes = images, names, features, volumes
        self._spacings: Sequence[Spacing] = spacing_of_each(spacing, len(images))
        self.picture = lru_cache(_OPEN_IMAGES)(self._picture)
        self.image = lru_cache(_OPEN_IMAGES)(self._image)
        self.tiles = cache(self._tiles)
        kept: LRUCache[Any, DescribedTile] = LRUCache(KEPT_BYTES, lambda tile: tile.n_bytes)
        self.described = cached(kept, lock=threading.Lock())(self._described)
        self._spec, self._geometry, self._normalization = self._survey()

    def __len__(self) -> int:
        return len(self._images)

    def shape(self, index: int) -> Shape:
        """An image's (planes, rows, columns)."""
        return tuple(side.stop for side in self.tiles(index)[-1])

    def grid(self, index: int) -> Shape:
        """The shape of an image's mask."""
        return self.shape(index)[-self._geometry.ndim :]

    def parts(self, index: int, box: Box) -> dict[int, Box]:
        """What a box shares with each tile that it touches, by the tile's number."""
        return {n: part for n, tile in enumerate(self.tiles(index)) if (part := intersection(tile, box))}

    def each_described(self, index: int, box: Box, n_jobs: int | None) -> Iterator[DescribedTile]:
        """The tiles that a box touches, in order. The next few are described meanwhile."""
        return thread_imap(partial(self.described, index), self.parts(index, box), n_jobs)

    def _picture(self, index: int) -> Picture:
        image = self._images[index]
        if isinstance(image, str | os.PathLike):
            image = open_image(os.fspath(image), ImageReading(), "depth" if self._volumes else None)
        return with_spacing(as_picture(image, volume=self._volumes), self._spacings[index])

    def _image(self, index: int) -> TiledImage:
        picture = self.picture(index)
        with naming(self._names[index]):
            picture = self._spec.conform(picture)
        depth_spacing = self._geometry.depth_spacing_of(picture.spacing)
        return TiledImage(picture.pixels, self._normalization, self._features, depth_spacing)

    def _tiles(self, index: int) -> list[Box]:
        """A volume's are larger, since their margins cost more."""
        image = self.image(index)
        return tiles(image.shape, _TILE_PIXELS) if image.depth_spacing is None else image.tiles()

    def _described(self, index: int, number: int) -> DescribedTile:
        image = self.image(index)
        distance = max(own.distance for source in self._features for own in image.selections(source))
        box = image.around(self.tiles(index)[number], distance, planes=0)
        described, outer = image.planes(box)
        planes = tuple(np.ascontiguousarray(own[:, *within(box, outer)]) for own in described)
        tile = replace(image, pixels=image.region(box).copy(), described=planes)
        return DescribedTile(tile, box, sum(own.nbytes for own in planes))

    def _survey(self) -> tuple[InputSpec, Geometry, Normalization]:
        """An image that cannot be read is left out here, and refused when it is asked for."""
        summaries, spacings, samples = {}, [], []
        for index in np.unique(np.linspace(0, len(self) - 1, _SURVEYED_IMAGES, dtype=int)).tolist():
            with suppress(InputError):
                picture = _in_memory(self.picture(index))
                summaries[self._names[index]] = ImageSummary.of(picture)
                spacings.append(picture.spacing)
                samples.append(thinned(picture.pixels).copy())
        if not summaries:
            self.picture(0)
        spec = InputSpec.fit(list(summaries.values()), list(summaries), "pixels", part=True)
        geometry = Geometry.of([summary.grid for summary in summaries.values()], spacings)
        return replace(spec, skips_blank=False), geometry, Normalization.fit(samples)


def _in_memory(picture: Picture) -> Picture:
    """The picture as training would see it, or its overview if it is read by region."""
    pixels: Any = picture.pixels
    if is_lazy(pixels):
        return canonical(replace(picture, pixels=pixels.overview, nodata=None))
    return on_own_scale(picture) if picture.relative else picture
