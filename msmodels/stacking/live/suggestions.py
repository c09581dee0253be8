"""Where a stroke should help most.

The least certain pixel is often an outlier, or lies on an edge where either class would do. So many uncertain
pixels are drawn, and the choice is the one that brings them, in sum, nearest to a label in feature space.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from msmodels.scale_space.boxes import extent
from msmodels.stacking.live.kept_features import KeptFeatures
from msmodels.stacking.live.quick_model import QuickModel, QuickTraining
from msmodels.stacking.live.strokes import Strokes, TileKey
from msmodels.stacking.segmentation import uncertainty_of

_POINTS_A_TILE = 4096
_NEW_PIXELS = 2**22  # Described for one suggestion, at most.
_POOLED_TILES = 256
_DRAWN, _TRIED, _LABELLED = 1500, 400, 1000


class Place(NamedTuple):
    """The position of an ``image`` in its list, and a ``point`` in it: (plane,) row and column."""

    image: int
    point: tuple[int, ...]


class _Points(NamedTuple):
    """Some ``points`` of a tile, counted from its corner, and their features."""

    key: TileKey
    points: tuple[np.ndarray, ...]
    table: np.ndarray


class Suggestions:
    """Chooses among random points of the tiles. Each call adds more tiles, from the images in turn."""

    def __init__(self, images: KeptFeatures, training: QuickTraining, seed: int) -> None:
        self._images, self._training, self._rng = images, training, np.random.default_rng(seed)
        self._pool: deque[_Points] = deque(maxlen=_POOLED_TILES)
        self._waiting: deque[tuple[int, list[int] | None]] = deque(
            (index, None) for index in self._rng.permutation(len(images)).tolist()
        )

    def next(self, model: QuickModel, strokes: Strokes) -> Place | None:
        self._extend_pool()
        table = np.hstack([own.table for own in self._pool])
        unpainted = np.concatenate([_are_unpainted(own, strokes) for own in self._pool])
        if not unpainted.any():
            return None
        odds = (uncertainty_of(model.probabilities(table)).astype(float) + 1e-6) ** 2 * unpainted
        drawn = self._rng.choice(len(odds), _DRAWN, p=odds / odds.sum())
        spreads = table[:, :: math.ceil(len(odds) / _POINTS_A_TILE)].std(axis=1, dtype=np.float32) + 1
        uncertain = table[:, drawn].T / spreads
        labelled = model.table[:, :: math.ceil(model.table.shape[1] / _LABELLED)].T / spreads
        gaps = euclidean_distances(uncertain, labelled).min(axis=1)
        gains = np.maximum(gaps - euclidean_distances(uncertain[:_TRIED], uncertain), 0).sum(axis=1)
        return self._place(int(drawn[gains.argmax()]))

    def _extend_pool(self) -> None:
        """An image that cannot be read raises its error once, and is then left out."""
        described = 0
        while self._waiting and described < _NEW_PIXELS:
            index, numbers = self._waiting.popleft()
            tiles = self._images.tiles(index)
            number, *others = numbers or self._rng.permutation(len(tiles)).tolist()
            size = math.prod(shape := extent(tiles[number]))
            chosen = np.sort(self._rng.choice(size, min(size, _POINTS_A_TILE), replace=False))
            key, points = (index, number), np.unravel_index(chosen, shape)
            self._pool.append(_Points(key, points, self._training.table(key, points)))
            described += size
            if others:
                self._waiting.append((index, others))

    def _place(self, column: int) -> Place:
        ends = np.cumsum([own.table.shape[1] for own in self._pool])
        (index, number), points, _ = self._pool[at := int(ends.searchsorted(column, "right"))]
        sides = zip(points, self._images.tiles(index)[number], strict=True)
        point = tuple(int(own[column - ends[at]]) + side.start for own, side in sides)
        return Place(index, point[-len(self._images.grid(index)) :])


def _are_unpainted(own: _Points, strokes: Strokes) -> np.ndarray:
    tile = strokes.tiles.get(own.key)
    return tile.labels[own.points] < 0 if tile else np.ones(own.table.shape[1], bool)
