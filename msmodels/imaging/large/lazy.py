"""Arrays that are read a region at a time, so that an image need not fit in memory."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from msmodels.imaging.limits import check_fits_memory
from msmodels.threads import thread_map

Region = tuple[slice, ...]
"""A slice for each axis, with its start and its stop and no step."""

OVERVIEW_SIDE = 2500

_VALUES_AT_ONCE = 2**24
_SHORTEST_CUT = 512


class LazyArray:
    """Indexing it with integers and slices calls ``read`` for just that region, and gives an array.

    ``cost`` is how many values ``read`` holds for each that it returns. ``quick_overview`` may be set to a
    function that gives the `overview` without reading everything, as from a pyramid.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[[Region], np.ndarray], cost: int = 1
    ) -> None:
        self.shape, self.dtype, self.read, self.cost = tuple(shape), np.dtype(dtype), read, cost
        self.ndim, self.size = len(shape), math.prod(shape)
        self.quick_overview: Callable[[], np.ndarray] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"LazyArray({self.shape}, {self.dtype})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "overview"}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        check_fits_memory(self.size)
        return np.asarray(self[...], dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        items = list(index) if isinstance(index, tuple) else [index]
        at = next((at for at, item in enumerate(items) if item is ...), len(items))
        items[at : at + 1] = [slice(None)] * (self.ndim - len(items) + (at < len(items)))
        picked = [range(length)[item] for length, item in zip(self.shape, items, strict=True)]
        wanted = [own if isinstance(own, range) else range(own, own + 1) for own in picked]
        if any(own.step < 0 for own in wanted):
            raise IndexError("a lazy array cannot be read backwards")
        return self._gathered(wanted)[tuple(slice(None) if isinstance(own, range) else 0 for own in picked)]

    @property
    def step(self) -> int:
        """For pixels with channels last: the distance between the rows and columns of the `overview`."""
        planes = math.prod(self.shape[:-3])
        return math.ceil(max(self.shape[-3:-1]) * math.sqrt(planes) / OVERVIEW_SIDE)

    @cached_property
    def overview(self) -> np.ndarray:
        """A regular sample of pixels with channels last."""
        return self.quick_overview() if self.quick_overview else self[..., :: self.step, :: self.step, :]

    def mapped(
        self, function: Callable[[np.ndarray], np.ndarray], dtype: DTypeLike, channels: int | None = None
    ) -> Any:
        """A function of each value, or of all the channels of each pixel if it gives so many ``channels``."""
        if channels is None:
            return LazyArray(self.shape, dtype, lambda region: function(self.read(region)), self.cost)
        every = slice(0, self.shape[-1])
        result = LazyArray(
            (*self.shape[:-1], channels),
            dtype,
            lambda region: function(self.read((*region[:-1], every)))[..., region[-1]],
            self.cost * math.ceil(self.shape[-1] / channels),
        )
        result.quick_overview = lambda: function(self.overview)
        return result

    def _gathered(self, wanted: list[range]) -> np.ndarray:
        def read(piece: list[range]) -> np.ndarray:
            values = self.read(tuple(slice(own.start, own[-1] + 1) for own in piece))
            return values[tuple(slice(None, None, own.step) for own in piece)]

        def copy(piece: list[range]) -> None:
            starts = (whole.index(own.start) for whole, own in zip(wanted, piece, strict=True))
            result[tuple(slice(at, at + len(own)) for at, own in zip(starts, piece, strict=True))] = read(
                piece
            )

        pieces = list(_pieces(wanted, _VALUES_AT_ONCE // self.cost)) if all(wanted) else []
        if len(pieces) == 1:
            return np.ascontiguousarray(read(wanted))
        result = np.empty(list(map(len, wanted)), self.dtype)
        thread_map(copy, pieces)
        return result


def is_lazy(array: object) -> bool:
    return isinstance(array, LazyArray)


def block_means(pixels: Any, factor: int, shape: tuple[int, ...]) -> Any:
    """Lazily, the means of blocks of so many rows and columns of ``pixels``, as far as ``shape`` goes."""

    def read(region: Region) -> np.ndarray:
        *planes, rows, columns, channels = region
        wider = (slice(side.start * factor, side.stop * factor) for side in (rows, columns))
        values = pixels[*planes, *wider, channels]
        if factor == 1:
            return values
        total = np.int64 if values.dtype.kind in "bui" else np.float64
        down = sum(
            (values[..., at::factor, :, :] for at in range(1, factor)),
            values[..., ::factor, :, :].astype(total),
        )
        sums = sum((down[..., at::factor, :] for at in range(1, factor)), down[..., ::factor, :])
        means = sums / factor**2 if total is np.float64 else (sums + factor**2 // 2) // factor**2
        return means.astype(values.dtype)

    return LazyArray(shape, pixels.dtype, read, factor**2)


def _pieces(wanted: list[range], most: int) -> Iterator[list[range]]:
    """Parts that each span at most so many values, from the top down, which is how files store them."""
    spans = [own[-1] + 1 - own.start for own in wanted]
    if math.prod(spans) <= max(1, most):
        yield wanted
        return
    axis = next((at for at, span in enumerate(spans) if span > _SHORTEST_CUT), spans.index(max(spans)))
    middle = len(wanted[axis]) // 2
    for half in (wanted[axis][:middle], wanted[axis][middle:]):
        yield from _pieces([*wanted[:axis], half, *wanted[axis + 1 :]], most)
