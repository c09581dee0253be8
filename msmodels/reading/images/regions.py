"""One image of a file as a `LazyArray`, which decodes only the chunks that a region touches."""

import math
import threading
import uuid
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from msmodels.imaging.large.lazy import LazyArray, Region
from msmodels.imaging.limits import check_size
from msmodels.reading.finding.formats import explaining_failure
from msmodels.reading.images.series import FIXED, Level, Series, image_shape, in_order
from msmodels.scale_space.boxes import extent, intersection, within

Opener = Callable[[Path], AbstractContextManager[list[Series]]]

MOST_PIXELS_READ_WHOLE = 2**25

_CACHED_BYTES = 2**28
_BLOCK_WIDTH = 512

# The segmenter reads each tile several times, with different margins.
_blocks: LRUCache[Any, np.ndarray] = LRUCache(_CACHED_BYTES, getsizeof=lambda block: block.nbytes)
_lock = threading.Lock()


class OpenFile:
    """A file that stays open for as long as this object lives. In another process it is opened again."""

    def __init__(self, opener: Opener, path: Path) -> None:
        self._opener, self.path, stack = opener, path.absolute(), ExitStack()
        self.series = stack.enter_context(opener(path))
        weakref.finalize(self, stack.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenFile, (self._opener, self.path)

    def levels(self, number: int, roles: str, position: tuple[int, ...]) -> dict[int, Any]:
        """An image at each of its resolutions, by how many of its rows and columns a pixel covers."""
        shapes = [image_shape(level.shape, roles) for level in self.series[number].levels]
        check_size(shapes[0][:-1], shapes[0][-1], by_region=True)
        found: dict[int, Any] = {}
        for level, shape in enumerate(shapes):
            if factor := _reduction(shapes[0], shape):
                found.setdefault(factor, _Image(self, number, level, roles, position).array())
        return found


def _reduction(full: tuple[int, ...], shape: tuple[int, ...]) -> int | None:
    """The whole factor by which a level has fewer rows and columns, if it has all the planes and channels."""
    factor = round(max(full[-3:-1]) / max(1, *shape[-3:-1]))
    sides = zip(full[-3:-1], shape[-3:-1], strict=True)
    fits = factor and all(0 <= own - whole // factor <= 1 for whole, own in sides)
    return factor if fits and (shape[:-3], shape[-1]) == (full[:-3], full[-1]) else None


@dataclass(frozen=True)
class _Image:
    file: OpenFile
    series: int
    level_number: int
    roles: str
    position: tuple[int, ...]
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def level(self) -> Level:
        return self.file.series[self.series].levels[self.level_number]

    @property
    def shape(self) -> tuple[int, ...]:
        return image_shape(self.level.shape, self.roles)

    @property
    def dtype(self) -> np.dtype:
        return self.level.dtype.newbyteorder("=")

    def array(self) -> Any:
        """It is loaded at once if each region would need much of it."""
        shape, block = self.shape, self._block()
        if block and math.prod(block) * shape[-1] * self.dtype.itemsize > _CACHED_BYTES // 4:
            check_size(shape[:-1], shape[-1])
            return self._decoded(tuple(slice(0, side) for side in shape))
        is_large = math.prod(shape[:-1]) > MOST_PIXELS_READ_WHOLE
        return LazyArray(shape, self.dtype, self._from_blocks if block and is_large else self._decoded)

    def _block(self) -> tuple[int, ...] | None:
        """Whole chunks, and enough of them to be worth a call."""
        if self.level.chunks is None:
            return None
        *planes, rows, columns, _ = image_shape(self.level.chunks, self.roles)
        columns *= math.ceil(_BLOCK_WIDTH / columns)
        depth = math.prod(planes)
        rows *= math.ceil(_BLOCK_WIDTH**2 / (depth * rows * columns))
        return (depth, rows, columns)[1 - len(self.shape) :]

    def _decoded(self, region: Region) -> np.ndarray:
        sides, position = dict(zip("ZYXC"[-len(region) :], region, strict=True)), iter(self.position)
        stored = []
        for role, length in zip(self.roles, self.level.shape, strict=True):
            if role == FIXED:
                stored.append(slice(at := next(position), at + 1))
            else:
                stored.append(slice(0, length) if role == "C" or length == 1 else sides[role])
        with explaining_failure(self.file.path):
            values = in_order(self.level.read(tuple(stored)), self.roles)[..., region[-1]]
        return values.astype(self.dtype, copy=False).reshape(extent(region))

    def _from_blocks(self, region: Region) -> np.ndarray:
        block, shape = self._block() or (), self.shape
        values = np.empty(extent(region), self.dtype)
        starts = (range(side.start // n * n, side.stop, n) for side, n in zip(region, block, strict=False))
        for corner in product(*starts):
            held = tuple(
                slice(at, min(at + n, side)) for at, n, side in zip(corner, block, shape, strict=False)
            )
            with _lock:
                found = _blocks.get((self.key, corner))
            if found is None:
                found = np.ascontiguousarray(self._decoded((*held, slice(0, shape[-1]))))
                with _lock:
                    _blocks[self.key, corner] = found
            shared = intersection(held, region[:-1]) or ()
            values[within(shared, region[:-1])] = found[*within(shared, held), region[-1]]
        return values
