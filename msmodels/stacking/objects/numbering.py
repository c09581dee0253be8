"""Numbering the objects of an image of any size, a tile at a time.

Each tile is divided into objects together with a margin around it. Pieces that meet across the edge of a tile
are then joined, so an object that crosses tiles is one object.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from msmodels.imaging.pixels import slabs
from msmodels.scale_space.boxes import Box, Shape, grow, overlapping_least, within
from msmodels.stacking.tiling.storage import allocate, release
from msmodels.threads import thread_imap

TILE_PIXELS = 2**22
MARGIN, VOLUME_MARGIN = 128, 32
"""How far beyond its edges a tile looks, in pixels."""

Divide = Callable[[Box], tuple[np.ndarray, np.ndarray]]
"""For a box: any numbers for its objects, and how certain each pixel is to be in one."""


@dataclass(frozen=True)
class Candidates:
    """An image's objects before the doubtful ones are dropped.

    ``table`` has a row for each, in the order of their ``first`` pixels, with its number of ``pixels`` and
    the ``peak`` of their certainty. ``rows`` gives the row of each number from 1 up in ``pieces``.
    """

    pieces: np.ndarray
    rows: np.ndarray
    table: pd.DataFrame

    @classmethod
    def find(
        cls, shape: Shape, divide: Divide, depth_spacing: float | None, n_jobs: int | None = None
    ) -> "Candidates":
        """``shape`` is (planes, rows, columns), and ``depth_spacing`` is as in `TiledImage`."""
        reach = MARGIN if depth_spacing is None else VOLUME_MARGIN
        margins = math.ceil(reach / max(depth_spacing or 1, 1)), reach, reach
        tiles, pieces = overlapping_least(shape, TILE_PIXELS, margins), allocate(shape, np.int32)

        def divided(tile: Box) -> tuple[np.ndarray, pd.DataFrame]:
            outer = grow(tile, margins, shape)
            numbers, certainty = divide(outer)
            own = _described(numbers[within(tile, outer)], certainty[within(tile, outer)], tile, shape)
            consecutive = np.zeros(numbers.max() + 1, np.int32)
            consecutive[own.index] = np.arange(1, len(own) + 1)
            return consecutive[numbers[within(grow(tile, (1, 1, 1), shape), outer)]], own

        tables, links, count = [], [], 0
        for tile, (numbers, own) in zip(tiles, thread_imap(divided, tiles, n_jobs, 1), strict=True):
            numbers[numbers > 0] += count
            ring = grow(tile, (1, 1, 1), shape)
            shared = (pieces[ring] > 0) & (numbers > 0)
            links.append(np.unique([pieces[ring][shared], numbers[shared]], axis=1) - 1)
            pieces[tile] = numbers[within(tile, ring)]
            release(pieces)
            tables.append(own)
            count += len(own)
        return cls(pieces, *_joined(pd.concat(tables, ignore_index=True), np.hstack(links)))

    def numbered(self, kept: np.ndarray) -> np.ndarray:
        """The rows that ``kept`` marks as int32, numbered from 1. This overwrites the ``pieces``."""
        return _renumbered(self.pieces, (np.cumsum(kept) * kept)[self.rows])


def drop_small(objects: np.ndarray, min_pixels: int) -> None:
    """Remove the objects of fewer pixels from a numbered image, and close the gaps in the numbers."""
    sizes = np.zeros(1, int)
    for slab in slabs(objects):
        earlier, sizes = sizes, np.bincount(objects[slab].ravel(), minlength=len(sizes))
        sizes[: len(earlier)] += earlier
        release(objects)
    kept = sizes[1:] >= min_pixels
    _renumbered(objects, np.cumsum(kept) * kept)


def _renumbered(objects: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    table = np.append(0, numbers).astype(np.int32)
    for slab in slabs(objects):
        objects[slab] = table.take(objects[slab])
        release(objects)
    return objects


def _described(numbers: np.ndarray, certainty: np.ndarray, tile: Box, shape: Shape) -> pd.DataFrame:
    """A row for each number in a tile."""
    inside = numbers > 0
    members = numbers[inside]
    sizes = np.bincount(members)
    firsts, peaks = np.full(len(sizes), numbers.size), np.zeros(len(sizes), np.float32)
    np.minimum.at(firsts, members, np.flatnonzero(inside))
    np.maximum.at(peaks, members, certainty[inside].astype(np.float32))
    present = np.flatnonzero(sizes)
    places = np.unravel_index(firsts[present], numbers.shape)
    first = np.ravel_multi_index([at + side.start for at, side in zip(places, tile, strict=True)], shape)
    return pd.DataFrame({"first": first, "pixels": sizes[present], "peak": peaks[present]}, present)


def _joined(pieces: pd.DataFrame, links: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    graph = sparse.coo_array((np.ones(links.shape[1], bool), tuple(links)), (len(pieces),) * 2)
    _, groups = sparse.csgraph.connected_components(graph, directed=False)
    table = pieces.groupby(groups).agg({"first": "min", "pixels": "sum", "peak": "max"}).sort_values("first")
    return table.index.get_indexer(groups), table.reset_index(drop=True)
