"""The labels that have been painted, held only for the tiles that have any."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from msmodels.imaging.image_set import ImageSet
from msmodels.imaging.large.lazy import LazyArray, Region, is_lazy
from msmodels.imaging.large.windows import labelled_windows, within_budget
from msmodels.imaging.picture import Picture
from msmodels.reading.images import canonical, loaded
from msmodels.scale_space.boxes import Box, extent, within
from msmodels.stacking.live.kept_features import KeptFeatures
from msmodels.stacking.training.masks import class_numbers, classes_of, masked_images

TileKey = tuple[int, int]
"""The position of an image, and of one of its tiles."""


@dataclass(frozen=True, eq=False)
class PaintedTile:
    """Labels (planes, rows, columns), with −1 where there are none. They never change."""

    labels: np.ndarray

    @cached_property
    def classes(self) -> np.ndarray:
        return classes_of([self.labels])


@dataclass(frozen=True, eq=False)
class Strokes:
    """One state of the labels. Painting makes another, so a fit on another thread can go on reading this."""

    images: KeptFeatures
    tiles: Mapping[TileKey, PaintedTile] = field(default_factory=dict)

    @cached_property
    def classes(self) -> np.ndarray:
        """The distinct labels, in order."""
        return classes_of([np.array([[-1]]), *(tile.classes[None] for tile in self.tiles.values())])

    def with_labels(self, index: int, box: Box, labels: np.ndarray) -> "Strokes":
        """With these ``labels`` in a ``box`` of an image. If that changes nothing, it is the same object."""
        tiles = dict(self.tiles)
        for number, shared in self.images.parts(index, box).items():
            tile = self.images.tiles(index)[number]
            given, place = labels[within(shared, box)], within(shared, tile)
            old = tiles[index, number].labels if (index, number) in tiles else _unlabelled(tile)
            if np.array_equal(given, old[place]):
                continue
            new = old.astype(np.result_type(old.dtype, np.min_scalar_type(-1 - abs(int(given.max())))))
            classes_of([given])  # Values below −1 are refused before they are cast.
            new[place] = given
            tiles[index, number] = PaintedTile(new)
            if new.max() < 0:
                del tiles[index, number]
        return self if tiles == self.tiles else replace(self, tiles=tiles)

    def mask(self, index: int, region: Region) -> np.ndarray:
        """The labels in a region of an image's grid."""
        box = (slice(0, 1), *region)[-3:]
        mask = np.full(extent(box), -1, np.min_scalar_type(-1 - int(self.classes.max(initial=0))))
        for number, shared in self.images.parts(index, box).items():
            if painted := self.tiles.get((index, number)):
                mask[within(shared, box)] = painted.labels[within(shared, self.images.tiles(index)[number])]
        return mask.reshape(extent(region))

    def image_set(self, n_jobs: int | None) -> ImageSet:
        """The painted images, as ``train`` reads them from files."""
        painted = sorted({index for index, _ in self.tiles})
        examples = [(*example, index) for index in painted for example in self._examples(index)]
        pictures, masks, groups = zip(*examples, strict=True)
        return masked_images(pictures, masks, groups, None, n_jobs)

    def _examples(self, index: int) -> list[tuple[Picture, np.ndarray]]:
        """Of an image that is read by region, only the surroundings of its labels."""
        picture, grid = self.images.picture(index), self.images.grid(index)
        if not is_lazy(picture.pixels):
            return [(picture, self.mask(index, tuple(slice(0, side) for side in grid)))]
        numbers = LazyArray(grid, np.int8, lambda part: class_numbers(self.mask(index, part), self.classes))
        drawn = [self.images.tiles(own)[number][-len(grid) :] for own, number in self.tiles if own == index]
        examples = []
        for core, region, _ in within_budget(labelled_windows(numbers, drawn)):
            mask = np.full(extent(region), -1)
            mask[within(core, region)] = self.mask(index, core)
            examples.append((canonical(loaded(picture, region)), mask))
        return examples


def _unlabelled(tile: Box) -> np.ndarray:
    return np.broadcast_to(np.int8(-1), extent(tile))
