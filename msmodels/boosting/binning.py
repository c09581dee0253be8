"""Real-valued features as bytes, so that splits can be found from histograms."""

import numpy as np

from msmodels.compiled import kernel
from msmodels.threads import thread_map

_SAMPLED_ROWS = 1 << 15
_CHUNK_ROWS = 1 << 15


def bin_edges(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """255 rising edges for each column of ``table``, (features, 255), padded with infinity.

    Edges lie midway between neighbouring values: between all of them if a column has at most 256, and
    otherwise at quantiles. Rows without weight are ignored.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > _SAMPLED_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLED_ROWS, replace=False))
    edges = np.full((table.shape[1], 255), np.inf, np.float32)
    for found, column in zip(edges, np.sort(table[rows].T.copy()), strict=True):
        steps = np.flatnonzero(column[1:] > column[:-1])
        if len(steps) > 255:
            ranks = np.arange(1, 256) * len(column) // 256
            steps = np.unique(steps[np.searchsorted(steps, ranks).clip(max=len(steps) - 1)])
        low, high = column[steps], column[steps + 1]
        middle = low / 2 + high / 2
        found[: len(steps)] = np.where(middle < high, middle, low)
    return edges


def bin_table(table: np.ndarray, edges: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """How many of its column's edges each float32 value exceeds, as uint8 of the table's shape."""
    if edges.shape != (table.shape[1], 255):
        raise ValueError("the bin edges do not fit the table")
    codes = np.empty(table.shape, np.uint8)
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(table), _CHUNK_ROWS)]
    thread_map(lambda rows: _search(np.ascontiguousarray(table[rows]), edges, codes[rows]), chunks, n_jobs)
    return codes


@kernel
def _search(table: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """A binary search that advances all of a row's features together, so that no step waits for the last."""
    for row in range(len(table)):
        values, found = table[row], codes[row]
        found[:] = 0
        for level in range(8):
            step = np.uint8(128 >> level)
            for feature in range(len(values)):
                edge = edges[feature, np.uint8(found[feature] + step - 1)]
                found[feature] += step * np.uint8(values[feature] > edge)
