"""Overlapping tiles along one axis of an image, and the cells into which their edges cut it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class TileAxis:
    """Tiles of one ``size`` that begin at ``starts``. The last ends with the image."""

    starts: np.ndarray
    size: int

    @classmethod
    def covering(cls, length: int, size: int, overlap: float) -> "TileAxis":
        size = min(size, length)
        starts = np.arange(0, length - size, max(1, size * (1 - overlap)))
        return cls(np.append(starts.astype(int), length - size), size)

    @cached_property
    def edges(self) -> np.ndarray:
        """Where each cell begins, and where the last ends. The same tiles cover all of a cell."""
        return np.union1d(self.starts, self.starts + self.size)

    @cached_property
    def cells(self) -> np.ndarray:
        """The cell of each pixel."""
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    def summed(self, values: np.ndarray) -> np.ndarray:
        """(tiles, ...) to (cells, ...): each cell's sum over the tiles that cover it."""
        offsets = self.edges[:-1, None] - self.starts
        covers = sparse.csr_array((offsets >= 0) & (offsets < self.size), dtype=values.dtype)
        return (covers @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def cell_means(values: np.ndarray, weights: np.ndarray, down: TileAxis, across: TileAxis) -> np.ndarray:
    """(tile rows, tile columns, n) to each cell's weighted mean over its tiles. Without weight it is 0."""

    def summed(terms: np.ndarray) -> np.ndarray:
        return across.summed(down.summed(terms).swapaxes(0, 1)).swapaxes(0, 1)

    return summed(values * weights[..., None]) / summed(weights[..., None]).clip(1e-30)
