"""A large image's maps, tile by tile in its `Workspace`."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from msmodels.atomic import replacing
from msmodels.batches import batched
from msmodels.imaging.large.lazy import LazyArray, Region, is_lazy
from msmodels.imaging.large.workspace import current_workspace
from msmodels.progress import counted, counting
from msmodels.scale_space.boxes import Box, extent, intersection, within
from msmodels.stacking.tiling.storage import allocate, release
from msmodels.threads import thread_map

_FINISHED = "finished"
_TILES_A_TASK = 12
_lock = threading.Lock()


class TileFiles(LazyArray):
    """An array with a file for each tile, which appears once all of the tile has been assigned.

    The tiles are a regular grid over the three axes from ``axis``.
    """

    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: DTypeLike, tile: Box, axis: int) -> None:
        super().__init__(shape, dtype, self._read)
        self.folder, self._axis = folder, axis
        self._sides = (*shape[:axis], *extent(tile), *shape[axis + 3 :])
        self._unfinished: dict[Path, tuple[np.ndarray, dict[str, int]]] = {}

    def __setitem__(self, index: Region, values: np.ndarray) -> None:
        """The parts of a tile do not overlap, and are assigned by the threads of one process."""
        sides = zip((*index, slice(None)), self.shape, strict=False)
        region = tuple(slice(*side.indices(length)[:2]) for side, length in sides)
        ((path, held),) = self._files(region)
        with _lock:
            tile, sizes = self._unfinished.pop(path, None) or (np.empty(extent(held), self.dtype), {})
            tile[within(region, held)] = values
            sizes[str(region)] = math.prod(extent(region))
            if sum(sizes.values()) < tile.size:
                self._unfinished[path] = tile, sizes
                return
        with replacing(path) as unfinished:
            tile.tofile(unfinished)

    def has(self, tile: Box) -> bool:
        """A file is short if the machine lost power before it reached the disk."""
        every = [slice(0, length) for length in self.shape]
        ((path, held),) = self._files((*every[: self._axis], *tile, *every[self._axis + 3 :]))
        return path.exists() and path.stat().st_size == math.prod(extent(held)) * self.dtype.itemsize

    def _files(self, region: Region) -> Iterator[tuple[Path, Region]]:
        sides = self._sides
        starts = (
            range(own.start // side * side, own.stop, side) for own, side in zip(region, sides, strict=True)
        )
        for corner in product(*starts):
            ends = np.minimum(np.add(corner, sides), self.shape).tolist()
            yield self.folder / "-".join(map(str, corner)), tuple(map(slice, corner, ends))

    def _read(self, region: Region) -> np.ndarray:
        values = np.empty(extent(region), self.dtype)
        for path, held in self._files(region):
            shared = intersection(held, region) or ()
            values[within(shared, region)] = np.memmap(path, self.dtype, "r", shape=extent(held))[
                within(shared, held)
            ]
        return values


def tiled_array(
    source: object, name: object, shape: tuple[int, ...], dtype: DTypeLike, tiles: Sequence[Box], axis: int
) -> Any:
    """An array for `fill_tiles`. It lies in the workspace, if there is one and the ``source`` is lazy."""
    if (workspace := current_workspace()) is None or not is_lazy(source):
        return allocate(shape, dtype)
    key = hashlib.sha256(repr((name, shape, tiles[0])).encode()).hexdigest()[:16]
    return TileFiles(workspace.folder / key, shape, dtype, tiles[0], axis)


def is_finished(array: object) -> bool:
    """Whether an earlier run filled it. Its tiles may have been discarded since."""
    return isinstance(array, TileFiles) and (array.folder / _FINISHED).exists()


def fill_tiles(
    result: object, function: Callable[[Box], None], tiles: Sequence[Box], n_jobs: int | None, step: str
) -> None:
    """Call ``function``, which assigns to a tile of ``result``, on those that no earlier run has filled."""
    kept, workspace = result if isinstance(result, TileFiles) else None, current_workspace()
    missing = [tile for tile in tiles if kept is None or not kept.has(tile)]
    advance = counting(f"{step}, tile", len(tiles), len(tiles) - len(missing))

    def fill(tile: Box) -> None:
        function(tile)
        advance()

    if kept is not None and workspace and workspace.spread:
        workspace.spread(function, list(batched(missing, lambda _: 1 / _TILES_A_TASK)))
    else:
        thread_map(fill, missing, n_jobs)
    if kept is not None:
        (kept.folder / _FINISHED).touch()


def discard(array: object) -> None:
    """Free the disk that maps take, once the next stage no longer needs them."""
    if isinstance(array, TileFiles):
        for path in array.folder.glob("[0-9]*"):
            path.unlink()


def gathered(maps: Any, tiles: Sequence[Box]) -> np.ndarray:
    """Maps as one array, on disk if they are large."""
    if not isinstance(maps, TileFiles):
        return maps
    result = allocate(maps.shape, maps.dtype)
    for tile in counted(tiles, "joining, tile"):
        result[:, *tile] = maps[:, *tile]
        release(result)
    return result
