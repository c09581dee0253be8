"""The parts of a slide that training reads: its labelled pixels and their surroundings."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from msmodels.imaging.large.lazy import Region
from msmodels.threads import thread_map

MOST_PIXELS = 2**25
"""The most that the windows of one image hold together."""

# The sides of a cell and of its margin, by the number of axes.
_CELLS = {2: ((512, 512), (128, 128)), 3: ((32, 192, 192), (8, 48, 48))}


class Window(NamedTuple):
    """The labels in ``core`` are learned from the pixels of ``region``. No two cores overlap."""

    core: Region
    region: Region
    classes: tuple[int, ...]


def labelled_windows(labels: Any, drawn: Sequence[Region] | None = None, blank: int = -1) -> list[Window]:
    """A window for each cell of a grid that has labels, which are class numbers, or −1 for none.

    If it is known that all labels outside the regions ``drawn`` are ``blank``, only those are read.
    """
    sides, margins = _CELLS[labels.ndim]
    touched = None if drawn is None else set(chain.from_iterable(_corners(own, sides) for own in drawn))

    def window(corner: tuple[int, ...]) -> Window | None:
        starts, stops = np.array(corner), np.minimum(np.add(corner, sides), labels.shape)
        classes: tuple[int, ...] = (blank,) if blank >= 0 else ()
        if touched is None or corner in touched:
            cell = labels[_region(starts, stops)]
            classes = tuple(np.flatnonzero(np.bincount(cell.ravel() + 1)[1:]).tolist())
            if classes:
                first, last = np.transpose(_ends(cell >= 0))
                starts, stops = starts + first, starts + last + 1
        wider = _region(np.maximum(starts - margins, 0), np.minimum(stops + margins, labels.shape))
        return Window(_region(starts, stops), wider, classes) if classes else None

    corners = list(_corners(tuple(slice(0, length) for length in labels.shape), sides))
    if touched is not None and blank < 0:
        corners = [corner for corner in corners if corner in touched]
    return list(filter(None, thread_map(window, corners)))


def within_budget(windows: Sequence[Window]) -> list[Window]:
    """All, or a random choice that holds `MOST_PIXELS`, for which the classes take turns."""
    shuffled = np.random.default_rng(0).permutation(len(windows)).tolist()
    classes = sorted({number for window in windows for number in window.classes})
    queues = ([at for at in shuffled if number in windows[at].classes] for number in classes)
    order = list(dict.fromkeys(at for turn in zip_longest(*queues) for at in turn if at is not None))
    sizes = np.cumsum([math.prod(side.stop - side.start for side in windows[at].region) for at in order])
    count = max(len(classes), int(np.searchsorted(sizes, MOST_PIXELS, "right")))
    return [windows[at] for at in sorted(order[:count])]


def corner_window(grid: tuple[int, ...]) -> Window:
    """What stands for an image without labels, so that it is listed and checked like the others."""
    region = tuple(slice(0, side) for side in map(min, grid, _CELLS[len(grid)][0]))
    return Window(region, region, ())


def _corners(region: Region, sides: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    return product(*(range(own.start // n * n, own.stop, n) for own, n in zip(region, sides, strict=True)))


def _region(starts: np.ndarray, stops: np.ndarray) -> Region:
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _ends(marked: np.ndarray) -> list[np.ndarray]:
    """The first and the last marked position along each axis."""
    axes = range(marked.ndim)
    return [np.flatnonzero(marked.any(axis=tuple(set(axes) - {axis})))[[0, -1]] for axis in axes]
