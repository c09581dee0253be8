"""The outlines of a mask, along the edges of its pixels, found a strip of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from msmodels.compiled import kernel
from msmodels.reading.outlines.outline import Outline, Polygon

_STRIP_PIXELS = 2**22
# A corner belongs to the pixel that lies right or left of it, and below or above it.
_CORNER = np.dtype(
    [("region", "i4"), ("code", "i4"), ("x", "i4"), ("y", "i4"), ("right", "?"), ("below", "?")]
)


def trace(labels: Any, names: Mapping[int, str], *, objects: bool = False) -> Iterator[Outline]:
    """An outline for each connected region of a value in ``names``, or with ``objects`` for each value.

    ``labels`` is only sliced. Each plane of a volume has its own outlines. A polygon's first ring is its
    outside, and the others are holes. Only the corners of unfinished outlines are held in memory.
    """
    wanted = np.array(sorted(names), np.int64)
    for plane in range(labels.shape[0]) if len(labels.shape) == 3 else [None]:
        last_strips: dict[int, int] = {}
        if objects:
            for number, strip in enumerate(_strips(labels, plane)):
                last_strips |= dict.fromkeys(np.unique(_thinned(strip)[0]).tolist(), number)
        waiting: dict[int, list[Polygon]] = defaultdict(list)
        for number, finished in enumerate(_polygons(_strips(labels, plane), labels.shape[-1], wanted)):
            if not objects:
                yield from (Outline(names[value], [polygon], plane) for value, polygon in finished)
                continue
            for value, polygon in finished:
                waiting[value].append(polygon)
            for value in sorted(value for value in waiting if last_strips[value] < number):
                yield Outline(names[value], waiting.pop(value), plane, value)


def _strips(labels: Any, plane: int | None) -> Iterator[np.ndarray]:
    height, width = labels.shape[-2:]
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        yield np.asarray(labels[rows] if plane is None else labels[plane, rows])


def _thinned(strip: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The strip without the rows and columns that repeat the one before, and which ones are kept."""
    rows = np.flatnonzero(np.r_[True, (strip[1:] != strip[:-1]).any(axis=1)])
    strip = strip[rows]
    columns = np.flatnonzero(np.r_[True, (strip[:, 1:] != strip[:, :-1]).any(axis=0)])
    return strip.take(columns, axis=1), rows, columns


def _polygons(
    strips: Iterator[np.ndarray], width: int, wanted: np.ndarray
) -> Iterator[list[tuple[int, Polygon]]]:
    """For each strip, and for a blank row after them, the regions that end there, with their values."""
    codes = (_coded(strip, wanted) for strip in strips)
    blank = np.zeros((1, width), np.int32)
    unfinished, above, above_regions, top = np.empty(0, _CORNER), blank, blank[0], 0
    for strip in chain(codes, [blank]):
        thin, rows, columns = _thinned(np.vstack([above, strip]))
        regions = label(thin, connectivity=1).astype(np.int32)
        corners = _corners(thin, regions)
        corners["x"], corners["y"] = np.r_[columns, width][corners["x"]], top - 1 + rows[corners["y"]]

        # The row above belongs to both strips, and so tells which regions are one.
        earlier = int(above_regions.max()) + 1
        shared = thin[0] > 0
        links = above_regions[columns][shared], regions[0][shared] + earlier
        size = earlier + int(regions.max()) + 1
        graph = coo_array((np.ones(len(links[0]), bool), links), shape=(size, size))
        joined = connected_components(graph, directed=False)[1]
        corners["region"] += earlier
        corners = np.concatenate([unfinished, corners])
        corners["region"] = joined[corners["region"]]

        last = joined[regions[-1] + earlier].repeat(np.diff(columns, append=width))
        going_on = np.unique(last)
        ended = ~np.isin(corners["region"], going_on)
        yield [(int(wanted[code - 1]), polygon) for code, polygon in _linked(corners[ended])]
        unfinished = corners[~ended]
        unfinished["region"] = going_on.searchsorted(unfinished["region"])
        above, above_regions, top = strip[-1:], going_on.searchsorted(last), top + len(strip)


def _coded(strip: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each value's position in ``wanted``, from 1, or 0. Only the first pixel of each run is looked up."""
    flat = strip.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    codes = np.where(np.isin(flat[starts], wanted), wanted.searchsorted(flat[starts]) + 1, 0)
    return codes.astype(np.int32).repeat(np.diff(starts, append=flat.size)).reshape(strip.shape)


def _corners(codes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The corners of each region that lie between the rows."""
    padded = np.pad(codes, ((0, 0), (1, 1)))
    across, down = padded[:, 1:] != padded[:, :-1], padded[1:] != padded[:-1]
    ys, xs = np.nonzero((across[1:] | across[:-1]) & (down[:, 1:] | down[:, :-1]))
    found = []
    for below, right in product((0, 1), repeat=2):
        own = padded[ys + below, xs + right]
        beside, over = padded[ys + below, xs + 1 - right] == own, padded[ys + 1 - below, xs + right] == own
        concave = beside & over & (padded[ys + 1 - below, xs + 1 - right] != own)
        at = (own > 0) & (concave | ~(beside | over))
        corners = np.empty(at.sum(), _CORNER)
        corners["region"], corners["code"] = regions[ys[at] + below, xs[at] + right - 1], own[at]
        corners["x"], corners["y"], corners["right"], corners["below"] = xs[at], ys[at] + 1, right, below
        found.append(corners)
    return np.concatenate(found)


def _linked(corners: np.ndarray) -> Iterator[tuple[int, Polygon]]:
    """The code and polygon of each region. Along a row or column, its corners pair up as the ends of edges.

    Where a region touches itself diagonally, the two corners swap edges, so that no ring touches itself.
    """
    corners = corners[np.lexsort([corners[key] for key in ("right", "x", "y", "region")])]
    by_column = np.lexsort([~corners["below"], corners["y"], corners["x"], corners["region"]])
    partners = np.empty_like(by_column)
    partners[by_column] = by_column[np.arange(len(corners)) ^ 1]
    order, ends = _walk(partners)
    points = np.column_stack([corners["x"][order], corners["y"][order]])
    starts = np.r_[0, ends[:-1]][: len(ends)]
    firsts = corners[["region", "code"]][order[starts]].tolist()
    for (_, code), group in groupby(zip(firsts, starts.tolist(), ends.tolist(), strict=True), itemgetter(0)):
        outside, *holes = (points[start:end] for _, start, end in group)
        yield code, [outside, *(hole[::-1] for hole in holes)]


@kernel
def _walk(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners ring by ring, and where each ring ends. A level edge joins ``c`` and ``c ^ 1``."""
    order, ends = np.empty_like(partners), np.empty_like(partners)
    seen, count, rings = np.zeros(len(partners), np.bool_), 0, 0
    for start in range(len(partners)):
        if seen[start]:
            continue
        corner = start
        while not seen[corner]:
            seen[corner] = seen[corner ^ 1] = True
            order[count], order[count + 1] = corner, corner ^ 1
            count += 2
            corner = partners[corner ^ 1]
        ends[rings] = count
        rings += 1
    return order, ends[:rings]
