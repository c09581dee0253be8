"""The result of running a classifier over a large image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from msmodels.dissimilarity.maps.grid import TileAxis
from msmodels.imaging.lengths import UNCALIBRATED

if TYPE_CHECKING:
    from msmodels.dissimilarity.assessment import Assessment

NOVEL = "(novel)"
NO_DATA = "(no data)"

_STRIP_ROWS = 256


@dataclass(frozen=True)
class LazyMask:
    """A mask that computes the part that is asked for, as ``mask[rows]`` or ``mask[rows, columns]``.

    ``missing`` has a bit for each pixel, packed along the rows, and those pixels get the value ``no_data``.
    """

    cells: np.ndarray
    down: TileAxis
    across: TileAxis
    missing: np.ndarray | None
    no_data: int
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.down.cells), len(self.across.cells)

    def __getitem__(self, index: slice | tuple[slice, ...]) -> np.ndarray:
        parts = index if isinstance(index, tuple) else (index,)
        rows, columns = parts[0], parts[1] if len(parts) > 1 else slice(None)
        values = self.cells[self.down.cells[rows]].take(self.across.cells[columns], axis=1)
        if self.missing is not None:
            missing = np.unpackbits(self.missing[rows], axis=1, count=self.shape[1]).view(bool)
            values[missing[:, columns]] = self.no_data
        return values

    def counts(self) -> np.ndarray:
        """How many pixels have each value."""
        if self.missing is not None:
            strips = (self[top : top + _STRIP_ROWS] for top in range(0, self.shape[0], _STRIP_ROWS))
            return np.sum([np.bincount(own.ravel(), minlength=self.no_data + 1) for own in strips], axis=0)
        sizes = np.outer(np.diff(self.down.edges), np.diff(self.across.edges))
        return np.bincount(self.cells.ravel(), sizes.ravel(), self.no_data + 1).astype(np.int64)


@dataclass(frozen=True)
class TileMap:
    """What a classifier says of each tile of an image, and so of each pixel.

    Attributes
    ----------
    tiles : Assessment
        The result for each tile that has data, row by row.
    corners : array of shape (tiles, 2)
        The top and left of each, in the image's own pixels.
    cell_probabilities : array of shape (rows of cells, columns of cells, classes)
        The mean over the tiles that cover each cell, a rectangle between the edges of tiles.
    lazy_mask : LazyMask
        Gives parts of `mask`, for an image that is too large to hold it.
    """

    tiles: Assessment
    corners: np.ndarray
    cell_probabilities: np.ndarray
    lazy_mask: LazyMask
    spacing: tuple[float, ...] | None
    unit: str | None

    @property
    def names(self) -> list[object]:
        """What each value of `mask` stands for: the classes, then `NOVEL`, then `NO_DATA`."""
        return [*self.tiles.classes.tolist(), NOVEL, NO_DATA]

    @cached_property
    def mask(self) -> np.ndarray:
        """Each pixel's position in `names`, (rows, columns)."""
        return self.lazy_mask[:]

    def to_frame(self) -> pd.DataFrame:
        """Put the tiles in a table.

        Returns
        -------
        DataFrame
            A row for each tile, with the columns of ``tiles.csv``.
        """
        places = pd.DataFrame(self.corners, columns=["top", "left"])
        sized = places.assign(height=self.lazy_mask.down.size, width=self.lazy_mask.across.size)
        return sized.join(self.tiles.to_frame())

    def areas(self) -> pd.DataFrame:
        """Add up the area of each class.

        Returns
        -------
        DataFrame
            A row for each of `names`, with the columns of ``areas.csv``. `NO_DATA` has one if it occurs.
        """
        pixels = pd.Series(self.lazy_mask.counts())
        with_data, known = pixels.iloc[:-1], pixels.iloc[:-2]
        calibrated = self.spacing if self.unit else None
        table = pd.DataFrame(
            {
                "label": self.names,
                "value": pixels.index,
                "pixels": pixels,
                "area": pixels * float(math.prod(calibrated or ())),
                "unit": self.unit if calibrated else UNCALIBRATED,
                "share": with_data / with_data.sum(),
                "share_of_known": known / known.sum(),
            }
        )
        return table if pixels.iloc[-1] else table.iloc[:-1]

    def __repr__(self) -> str:
        rows, columns = self.lazy_mask.shape
        return (
            f"TileMap({columns}×{rows} pixels, {len(self.corners):,} tiles, {self.tiles.novel.sum():,} novel)"
        )
