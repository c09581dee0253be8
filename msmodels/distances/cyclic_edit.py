"""The weighted edit distance between cyclic strings of angles (Bunke and Bühler)."""

import numpy as np

from msmodels.compiled import kernel

GAP_COST = 45
MAX_LENGTH = np.iinfo(np.int16).max // (2 * GAP_COST)

_LANES = 64


def cyclic_edit_distances(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The least cost of editing each query into any rotation of each reference, (q, r).

    Strings are (q, n) and (r, m) angles in whole degrees. A substitution costs the angles' difference,
    and an insertion or a deletion `GAP_COST`.
    """
    (_, n), (count, m) = queries.shape, references.shape
    if min(n, m) > MAX_LENGTH:
        raise ValueError(f"Strings may have up to {MAX_LENGTH} angles, and these have {n} and {m}.")
    padded = np.zeros((-(-count // _LANES) * _LANES, m), np.int16)
    padded[:count] = references
    lanes = np.ascontiguousarray(padded.reshape(-1, _LANES, m).transpose(0, 2, 1))
    savings = _best_savings(np.ascontiguousarray(queries, np.int16), lanes)[:, :count]
    return np.float32((n + m) * GAP_COST) - savings


@kernel
def _best_savings(queries: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    """What the best alignment saves over deleting one string and inserting the other.

    In this form gaps are free, which leaves one addition a cell. The recurrence cannot be vectorised along
    a string, so each SIMD lane takes a reference of its own.
    """
    n, (n_blocks, m, _) = queries.shape[1], lanes.shape
    best = np.zeros((len(queries), n_blocks * _LANES), np.int16)
    row = np.empty((m, _LANES), np.int16)
    strings = np.empty((m, _LANES), np.int16)
    left, diagonal = np.empty(_LANES, np.int16), np.empty(_LANES, np.int16)
    for block in range(n_blocks):
        strings[:] = lanes[block]
        for q in range(len(queries)):
            for start in range(n):
                row[:] = 0
                for i in range(n):
                    angle = queries[q, (start + i) % n]
                    for lane in range(_LANES):
                        left[lane] = diagonal[lane] = 0
                    for j in range(m):
                        for lane in range(_LANES):
                            other, above = strings[j, lane], row[j, lane]
                            cost = np.int16(max(angle, other) - min(angle, other))
                            matched = np.int16(diagonal[lane] + 2 * GAP_COST - cost)
                            left[lane] = row[j, lane] = max(matched, above, left[lane])
                            diagonal[lane] = above
                for lane in range(_LANES):
                    best[q, block * _LANES + lane] = max(best[q, block * _LANES + lane], left[lane])
    return best
