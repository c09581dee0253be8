"""Distances between every query and every reference, as ``float32`` matrices (queries, references)."""

import numpy as np

from msmodels.compiled import kernel

# Below this share of |q|² + |r|², single precision leaves too few digits of |q|² + |r|² − 2 q·r.
_CANCELLATION = 1e-3
_CACHED_VALUES = 1 << 16


class SquaredEuclidean:
    """Σ (q − r)² to fixed references, by one matrix product. Equal vectors are at exactly zero."""

    def __init__(self, references: np.ndarray) -> None:
        self._centre = references.mean(axis=0, dtype=np.float32)
        self._references = np.subtract(references, self._centre, dtype=np.float32, order="C")
        self._norms = np.vecdot(self._references, self._references)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        queries = np.subtract(queries, self._centre, dtype=np.float32, order="C")
        matrix = queries @ self._references.T
        _products_to_squares(matrix, queries, self._references, np.vecdot(queries, queries), self._norms)
        return matrix


def squared_euclidean(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Σ (q − r)²."""
    return SquaredEuclidean(references)(queries)


def euclidean(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """√Σ (q − r)²."""
    matrix = squared_euclidean(queries, references)
    return np.sqrt(matrix, out=matrix)


def cityblock(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Σ |q − r|, the L1 distance."""
    matrix = np.empty((len(queries), len(references)), np.float32)
    _cityblock(np.array(queries, np.float32, order="C"), np.array(references, np.float32, order="C"), matrix)
    return matrix


@kernel
def _products_to_squares(
    matrix: np.ndarray,
    queries: np.ndarray,
    references: np.ndarray,
    query_norms: np.ndarray,
    reference_norms: np.ndarray,
) -> None:
    share = np.float32(_CANCELLATION)
    for i in range(len(queries)):
        row, norm, doubtful = matrix[i], query_norms[i], False
        for j in range(len(row)):
            row[j] = norm + reference_norms[j] - (row[j] + row[j])
            doubtful |= row[j] < share * (norm + reference_norms[j])
        if not doubtful:
            continue
        for j in range(len(row)):
            if row[j] < share * (norm + reference_norms[j]):
                total = np.float32(0)
                for k in range(queries.shape[1]):
                    difference = queries[i, k] - references[j, k]
                    total += difference * difference
                row[j] = total


@kernel
def _cityblock(queries: np.ndarray, references: np.ndarray, matrix: np.ndarray) -> None:
    """Four queries at a time meet a run of references that stays in the cache."""
    last, length = len(queries) - 1, queries.shape[1]
    run = _CACHED_VALUES // (length + 1) + 1
    for start in range(0, len(references), run):
        for a in range(0, last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            first, second, third, fourth = queries[a], queries[b], queries[c], queries[d]
            for j in range(start, min(start + run, len(references))):
                reference = references[j]
                to_a = to_b = to_c = to_d = np.float32(0)
                for k in range(length):
                    to_a += abs(first[k] - reference[k])
                    to_b += abs(second[k] - reference[k])
                    to_c += abs(third[k] - reference[k])
                    to_d += abs(fourth[k] - reference[k])
                matrix[a, j], matrix[b, j], matrix[c, j], matrix[d, j] = to_a, to_b, to_c, to_d
