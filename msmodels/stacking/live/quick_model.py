"""The quick answer: the cascade's first stage alone, with fewer trees, on features that are already there."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from msmodels.scale_space.boxes import Box, extent, within
from msmodels.stacking.cascade import Cascade, SpatialView
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.learners import BoostedTrees
from msmodels.stacking.live.kept_features import KeptFeatures
from msmodels.stacking.live.strokes import PaintedTile, Strokes, TileKey
from msmodels.stacking.tiling.storage import allocate
from msmodels.stacking.training.sampling import Samples, draw_pixels
from msmodels.threads import thread_map

_TREES = 40
_LEARNING_RATE = 0.2
_SAMPLES_A_TILE = 8_000
_SAMPLES = 24_000


@dataclass(frozen=True)
class QuickModel:
    """A cascade of one stage, and the ``table`` of features that it learned from, (features, samples)."""

    cascade: Cascade
    classes: np.ndarray
    table: np.ndarray

    def probabilities(self, table: np.ndarray) -> np.ndarray:
        """(classes, samples), for a table of features."""
        return self.cascade.learner.likelihoods(self.cascade.stages[0].margins(table))

    def maps(self, images: KeptFeatures, index: int, box: Box, n_jobs: int | None) -> np.ndarray:
        """The likelihood maps in a box of an image."""
        cascade, count = self.cascade, len(self.classes)
        maps = allocate((count, *extent(box)), np.uint16)
        parts = images.parts(index, box).values()
        for part, tile in zip(parts, images.each_described(index, box, n_jobs), strict=True):
            own, inside = np.empty((count, *tile.image.shape), np.uint16), within(part, tile.box)
            cascade.classify(tile.image, 0, None, [(inside, cascade.stages[0])], own, n_jobs)
            maps[:, *within(part, box)] = own[:, *inside]
        return maps


class QuickTraining:
    """It remembers each painted tile's samples, so that a stroke costs only the tiles that it touches."""

    def __init__(self, images: KeptFeatures, config: SegmenterConfig) -> None:
        self._images, self._seed = images, config.seed
        view: SpatialView = "upright" if config.orientation == "upright" else "isotropic"
        self._untrained = Cascade(BoostedTrees(_TREES), config.context, 2, view)
        self._sampled: WeakKeyDictionary[PaintedTile, tuple[Samples, np.ndarray]] = WeakKeyDictionary()

    def fit(self, strokes: Strokes, n_jobs: int | None) -> QuickModel:
        new = [(key, tile) for key, tile in strokes.tiles.items() if tile not in self._sampled]
        for (_, tile), own in zip(new, thread_map(lambda job: self._sample(*job), new, n_jobs), strict=True):
            self._sampled[tile] = own
        parts, tables = zip(
            *(self._sampled[strokes.tiles[key]] for key in sorted(strokes.tiles)), strict=True
        )
        samples, classes = Samples.joined(parts), strokes.classes
        samples = replace(samples, labels=classes.searchsorted(samples.labels).astype(np.int32))
        kept = slice(None, None, -(-len(samples.labels) // _SAMPLES))
        samples, table = samples[kept], np.ascontiguousarray(np.hstack(tables)[:, kept])
        learner = BoostedTrees(_TREES).for_few_labels(len(samples.labels))
        learner = replace(learner, learning_rate=_LEARNING_RATE)
        ((trees,),) = learner.fit([table], samples, len(classes), [-1], 1, self._seed, 1)
        return QuickModel(replace(self._untrained, n_classes=len(classes), stages=(trees,)), classes, table)

    def table(self, key: TileKey, points: tuple[np.ndarray, ...]) -> np.ndarray:
        """The features at some points of a tile, which are counted from its corner."""
        tile = self._images.described(*key)
        corner = within(self._images.tiles(key[0])[key[1]], tile.box)
        moved = [own + side.start for own, side in zip(points, corner, strict=True)]
        return self._untrained.table(tile.image, None, np.ravel_multi_index(moved, tile.image.shape), 1)

    def _sample(self, key: TileKey, tile: PaintedTile) -> tuple[Samples, np.ndarray]:
        """A full mask weighs only as much as its samples, or later strokes would count for nothing."""
        painted, rng = np.flatnonzero(tile.labels >= 0), np.random.default_rng([self._seed, *key])
        numbers = tile.classes.searchsorted(tile.labels.take(painted))
        drawn, labels, weights = draw_pixels(
            numbers, len(tile.classes), _SAMPLES_A_TILE, BoostedTrees.balance, rng
        )
        images, folds = np.full(len(labels), key[0]), np.zeros(len(labels), np.int32)
        samples = Samples(images, painted[drawn], tile.classes[labels], weights / weights.mean(), folds)
        return samples, self.table(key, np.unravel_index(samples.positions, tile.labels.shape))
