"""Discrete AdaBoost on decision stumps over 8-bit features (Freund and Schapire).

Each round takes the stump h = ±1 of least weighted error e, and gives it the vote α = ½ ln((1 − e) / e).
Stumps are found from histograms of the weights. A round multiplies all the weights of one class on one
side of its stump by the same number, so only the side with fewer samples is visited to update them.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.compiled import kernel
from msmodels.threads import thread_map

_EPSILON = 1e-3
_LEAST_ERROR = 1e-10
_DRIFT = 1e4  # Histograms are recounted when their total changes by this factor, to limit rounding error.


def fit_stumps(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    n_rounds: int,
    n_jobs: int | None = None,
) -> Trees:
    """Boost on uint8 ``rows`` (samples, features) with labels from 0 to ``n_classes`` − 1.

    Two classes have one margin, positive for class 1. More have one each, against all the others.
    """
    rows = np.ascontiguousarray(rows)
    targets = [1] if n_classes == 2 else range(n_classes)

    def boost(target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        members = np.concatenate([np.flatnonzero((weights > 0) & ((labels == target) == y)) for y in (0, 1)])
        bounds = np.array([0, np.count_nonzero(labels[members] != target), len(members)])
        stumps = np.empty(n_rounds, np.int32), np.empty(n_rounds, np.uint8), np.empty(n_rounds, np.float32)
        columns = cv2.transpose(rows.take(members, axis=0))
        _boost(rows, columns, members.astype(np.uint32), bounds, weights[members].astype(np.float64), *stumps)
        return stumps

    features, thresholds, votes = map(np.concatenate, zip(*thread_map(boost, targets, n_jobs), strict=True))
    above = votes[:, None] * np.eye(len(targets), dtype=np.float32).repeat(n_rounds, axis=0)
    return Trees(features[:, None], thresholds[:, None], np.stack([-above, above], axis=1))


def fit_stumps_without_each_fold(
    rows: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    left_out: Sequence[int],
    n_classes: int,
    n_rounds: int,
    n_jobs: int | None = None,
) -> list[Trees]:
    """For each fold in ``left_out``, the stumps that `fit_stumps` finds on all the other folds.

    Equal samples keep equal weights through every round, so they are merged once, for all the fits, and
    a fold is left out by lowering their counts.
    """
    if len(left_out) == 1:
        return [fit_stumps(rows, labels, folds != left_out[0], n_classes, n_rounds, n_jobs)]
    samples = np.column_stack([rows, labels.astype(np.uint8)])
    _, firsts, merged = np.unique(_row_keys(samples), return_index=True, return_inverse=True)
    rows, labels, counts = rows[firsts], labels[firsts], np.bincount(merged)

    def without(fold: int) -> Trees:
        kept = counts - np.bincount(merged[folds == fold], minlength=len(counts))
        return fit_stumps(rows, labels, kept, n_classes, n_rounds, n_jobs)

    return thread_map(without, left_out, n_jobs)


def margin_likelihoods(margins: np.ndarray, n_rounds: int) -> np.ndarray:
    """Puertas, Escalera and Pujol's likelihood of each class, (classes, samples), from (outputs, samples).

    A margin m is squashed to f = (1 − exp(−βm)) / (1 + exp(−βm)) with β = −ln(ε / 2) / (rounds / 4), and
    the likelihood is exp(−α (1 − f)) with α = −ln(ε) / 2 and ε = 0.001. Likelihoods do not sum to one.
    """
    beta, alpha = -math.log(_EPSILON / 2) / (n_rounds / 4), -math.log(_EPSILON) / 2
    squashed = np.tanh(beta / 2 * margins)
    if len(margins) == 1:
        squashed = np.concatenate([-squashed, squashed])
    return np.exp(alpha * (squashed - 1))


def _row_keys(rows: np.ndarray) -> np.ndarray:
    """One sortable value for each row of bytes: an integer if it fits, as those sort much faster."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8)))
    width = padded.shape[1]
    return np.ascontiguousarray(padded).view(">u8" if width == 8 else f"V{width}").ravel()


@kernel
def _boost(
    rows: np.ndarray,
    columns: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Class y is ``members[bounds[y]:bounds[y + 1]]``, and its true weights are ``weights * factors[y]``.

    ``columns`` holds the members' values feature by feature, so that a stump reads them in one run.
    """
    histograms = np.zeros((2, rows.shape[1], 256))
    factors, totals = np.ones(2), np.zeros(2)
    sides = np.empty(len(members), np.uint8)
    visited = np.empty(len(members) + 1, np.uint32)
    for step in range(len(votes)):
        for y in range(2):
            if not 1 / _DRIFT < totals[y] < _DRIFT or step == 0:
                span = slice(bounds[y], bounds[y + 1])
                factors[y] *= _recount(rows, members[span], weights[span], histograms[y])
                totals[y] = 1 if bounds[y] < bounds[y + 1] else 0
        mass = factors[0] * totals[0] + factors[1] * totals[1]
        factors[0], factors[1] = factors[0] / mass, factors[1] / mass
        feature, threshold, error = _best_stump(histograms, factors, factors[0] * totals[0])
        error = min(max(error, _LEAST_ERROR), 1 - _LEAST_ERROR)
        vote = 0.5 * math.log((1 - error) / error)
        features[step], thresholds[step], votes[step] = feature, threshold, vote

        for y in range(2):
            own, own_weights = members[bounds[y] : bounds[y + 1]], weights[bounds[y] : bounds[y + 1]]
            column, above = columns[feature, bounds[y] :], 0
            for i in range(len(own)):
                sides[i] = column[i] > np.uint8(threshold)
                above += sides[i]
            fewer, count = np.uint8(2 * above < len(own)), np.uint64(0)
            for i in range(len(own)):
                visited[count] = i
                count += np.uint64(sides[i] == fewer)
            change = math.exp(-vote if fewer == y else vote)
            factors[y] /= change
            totals[y] += _reweigh(rows, own, own_weights, visited[:count], change**2, histograms[y])


@kernel
def _recount(rows: np.ndarray, members: np.ndarray, weights: np.ndarray, histogram: np.ndarray) -> float:
    """Scale the weights to a sum of one, fill their histogram, and return the sum that they had."""
    total = 0.0
    for weight in weights:
        total += weight
    histogram[:] = 0
    for i in range(len(members)):
        weights[i] /= total
        for feature in range(rows.shape[1]):
            histogram[feature, rows[members[i], feature]] += weights[i]
    return total


@kernel
def _reweigh(
    rows: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    visited: np.ndarray,
    ratio: float,
    histogram: np.ndarray,
) -> float:
    """Multiply the visited weights by ``ratio``, in the histogram too, and return what their sum gains."""
    gained = 0.0
    for i in visited:
        gain, row = weights[i] * (ratio - 1), members[i]
        weights[i] *= ratio
        gained += gain
        for feature in range(rows.shape[1]):
            histogram[feature, rows[row, feature]] += gain
    return gained


@kernel
def _best_stump(histograms: np.ndarray, factors: np.ndarray, negatives: float) -> tuple[int, int, float]:
    """The split whose error, calling class 1 what lies above it, is furthest from a half."""
    best_feature, best_threshold, best_error = 0, 255, 0.5
    for feature in range(histograms.shape[1]):
        error = 0.0 + negatives
        for value in range(256):
            error += factors[1] * histograms[1, feature, value] - factors[0] * histograms[0, feature, value]
            # The tolerance lets the first of equal splits win, whatever the rounding.
            if abs(error - 0.5) > abs(best_error - 0.5) + 1e-11:
                best_feature, best_threshold, best_error = feature, value, error
    return best_feature, best_threshold, best_error
