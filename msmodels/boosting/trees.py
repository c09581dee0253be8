"""Ensembles of oblivious trees over 8-bit features. A decision stump is such a tree of depth one.

An oblivious tree uses one split for a whole level. A run of samples therefore needs only a few vector
comparisons, whose results are the bits of each sample's leaf number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from msmodels.boosting.simd import LANES, load, store
from msmodels.compiled import kernel
from msmodels.model_file.records import record

_BLOCK = 1024  # Samples whose leaf numbers and sums stay in the first-level cache.
_GROUP = 4  # Trees whose leaves are added in one pass.


@record("trees")
@dataclass(frozen=True)
class Trees:
    """Level d of tree t tests ``table[features[t, d]] > thresholds[t, d]``. Level 0 gives the top bit.

    ``features`` and ``thresholds`` are (trees, depth), and ``leaves`` is (trees, 2 ** depth, outputs).
    """

    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def __post_init__(self) -> None:
        count, depth = self.features.shape
        types = (self.features.dtype, self.thresholds.dtype, self.leaves.dtype)
        if types != (np.int32, np.uint8, np.float32) or self.features.min() < 0 or depth > 8:
            raise ValueError("the trees' arrays have the wrong types or values")
        if self.thresholds.shape != (count, depth) or self.leaves.shape[:-1] != (count, 2**depth):
            raise ValueError("the trees' arrays do not fit together")

    @property
    def n_outputs(self) -> int:
        return self.leaves.shape[-1]

    def margins(self, table: np.ndarray) -> np.ndarray:
        """The sum of each sample's leaves, (outputs, samples), for a uint8 table of (features, samples)."""
        if self.features.max() >= len(table):
            raise ValueError(f"The trees use feature {self.features.max()}, but there are only {len(table)}.")
        margins = np.empty((self.leaves.shape[-1], table.shape[1]), np.float32)
        _sum_leaves(np.ascontiguousarray(table), self.features, self.thresholds, self._padded_leaves, margins)
        return margins

    @cached_property
    def compacted(self) -> tuple[np.ndarray, "Trees"]:
        """The features that some tree uses, and the same trees for a table of just those."""
        used, positions = np.unique(self.features, return_inverse=True)
        return used, replace(self, features=positions.astype(np.int32))

    def plus(self, bias: np.ndarray) -> "Trees":
        """The same trees with a constant added to each output."""
        leaves = self.leaves.copy()
        leaves[0] += bias
        return replace(self, leaves=leaves)

    @cached_property
    def _padded_leaves(self) -> np.ndarray:
        count, size, outputs = self.leaves.shape
        width = 1 if outputs == 1 else -(-outputs // LANES) * LANES
        leaves = np.zeros((-(-count // _GROUP) * _GROUP, size, width), np.float32)
        leaves[:count, :, :outputs] = self.leaves
        return leaves


@kernel
def _find_leaves(
    table: np.ndarray, start: int, features: np.ndarray, thresholds: np.ndarray, found: np.ndarray
) -> None:
    """Fill ``found`` with one tree's leaf numbers for the samples from ``start`` on."""
    for i in range(len(found)):
        found[i] = 0
    for level in range(len(features)):
        values, threshold = table[features[level], start:], thresholds[level]
        for i in range(len(found)):
            found[i] = found[i] + found[i] + np.uint8(values[i] > threshold)


@kernel
def _sum_leaves(
    table: np.ndarray, features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray, margins: np.ndarray
) -> None:
    count, size, width = leaves.shape
    vectors = width // LANES
    found = np.zeros((_GROUP, _BLOCK), np.uint8)
    sums = np.zeros(_BLOCK * width, np.float32)
    values = leaves.reshape(count, size * width)
    for start in range(0, table.shape[1], _BLOCK):
        n = min(_BLOCK, table.shape[1] - start)
        sums[:] = 0
        for tree in range(0, count, _GROUP):
            for t in range(tree, min(tree + _GROUP, len(features))):
                _find_leaves(table, start, features[t], thresholds[t], found[t - tree, :n])
            a, b, c, d = values[tree], values[tree + 1], values[tree + 2], values[tree + 3]
            if width == 1:
                for i in range(n):
                    sums[i] += (a[found[0, i]] + b[found[1, i]]) + (c[found[2, i]] + d[found[3, i]])
            for v in range(vectors):
                for i in range(n):
                    ab = load(a, found[0, i] * vectors + v) + load(b, found[1, i] * vectors + v)
                    cd = load(c, found[2, i] * vectors + v) + load(d, found[3, i] * vectors + v)
                    store(sums, i * vectors + v, load(sums, i * vectors + v) + (ab + cd))
        for output in range(len(margins)):
            row = margins[output, start:]
            for i in range(n):
                row[i] = sums[i * width + output]
