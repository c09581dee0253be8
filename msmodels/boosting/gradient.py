"""Gradient boosting of oblivious trees on the softmax loss.

Trees are grown a batch at a time on a working set that fits the processor's cache. Its samples are drawn by
their error and reweighted to be unbiased, and its features are sampled by their past gain. Each tree finds
its splits on a slice of that set, and its leaf values on all of it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.boosting.simd import LANES, broadcast, first, load, store
from msmodels.boosting.trees import Trees
from msmodels.compiled import kernel

_BINS = 32
_DEPTH = 6
_BATCH = 8
_ROWS = 16_000
_SLICES = 4
_FEATURES = 64
CANDIDATES = 24
RIDGE = 20.0


@dataclass(frozen=True)
class Binned:
    """A uint8 table (features, samples) as quantile bins, with each bin's highest value, (features, bins)."""

    bins: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Binned":
        sample = np.sort(table[:, :: max(1, table.shape[1] // 2048)], kind="stable")
        ranks = np.arange(1, _BINS + 1) * sample.shape[1] // _BINS
        low, high = sample[:, np.maximum(ranks - 1, 0)], sample[:, np.minimum(ranks, sample.shape[1] - 1)]
        edges = low + (high - low) // 2
        edges[:, -1] = 255
        bins = np.empty(table.shape, np.uint8)
        for values, own, binned in zip(table, edges, bins, strict=True):
            cv2.LUT(values[None], np.searchsorted(own, np.arange(256)).astype(np.uint8), binned[None])
        return cls(bins, edges)


def fit_trees(
    table: Binned,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    n_trees: int,
    learning_rate: float,
    rng: np.random.Generator,
    n_candidates: int = CANDIDATES,
    ridge: float = RIDGE,
) -> Trees:
    """Trees with one output, the log-odds of class 1, for two classes, and one output each for more.

    Each tree splits on the best of ``n_candidates`` features, and ``ridge`` shrinks its leaves. Samples with
    zero weight are ignored.
    """
    n_features, n_samples = table.bins.shape
    outputs = 1 if n_classes == 2 else n_classes
    targets = (labels - (n_classes == 2)).astype(np.int32)
    weights = (weights * np.count_nonzero(weights) / (weights.sum() or 1)).astype(np.float32)
    features, cuts = np.zeros((n_trees, _DEPTH), np.int32), np.zeros((n_trees, _DEPTH), np.uint8)
    leaves = np.zeros((n_trees, 2**_DEPTH, outputs), np.float32)
    margins, past_gain = np.zeros((outputs, n_samples), np.float32), np.zeros(n_features)
    for start in range(0, n_trees, _BATCH):
        batch = slice(start, start + _BATCH)
        rows, row_weights = _draw(margins, targets, weights, _ROWS, rng.random())
        odds = 1 + n_features * past_gain / (past_gain.sum() or 1)
        pool = np.argsort(rng.exponential(size=n_features) / odds)[:_FEATURES]
        candidates = rng.random((len(leaves[batch]), len(pool))).argsort(axis=1)[:, :n_candidates].copy()
        working = _gather(table.bins, pool, rows), targets[rows], row_weights, margins.take(rows, axis=1)
        chosen, cuts[batch], leaves[batch], gains = _boost(
            *working,
            candidates,
            _sketches(len(candidates), outputs, rng),
            learning_rate,
            ridge,
            _DEPTH,
            _SLICES,
        )
        features[batch] = pool[chosen]
        shares = np.sqrt(gains / (gains.sum(axis=1, keepdims=True) + 1e-30))
        past_gain = 0.8 * past_gain + np.bincount(features[batch].ravel(), shares.ravel(), n_features)
        margins += Trees(features[batch], cuts[batch], leaves[batch]).margins(table.bins)
    return Trees(features, table.edges[features, cuts], leaves)


def _sketches(count: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """For each tree, a projection of the outputs' gradients onto lanes 1 to 7: random if there are more."""
    sketches = np.zeros((count, outputs, LANES), np.float32)
    if outputs < LANES:
        sketches[:, :, 1 : outputs + 1] = np.eye(outputs)
    else:
        sketches[:, :, 1:] = np.linalg.qr(rng.normal(size=(count, outputs, LANES - 1)))[0]
    return sketches


def _draw(
    margins: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``count`` rows by systematic sampling on their error, and weights that undo the sampling bias."""
    probabilities = np.empty_like(margins)
    _softmax(margins, probabilities)
    rows, row_weights = _draw_by_error(probabilities, targets, weights, count, phase)
    order = np.concatenate([np.arange(part, len(rows), _SLICES) for part in range(_SLICES)])
    return rows[order], row_weights[order]


@kernel
def _softmax(margins: np.ndarray, probabilities: np.ndarray) -> None:
    """With (1 + m / 256) ** 256 for exp(m), which vectorises and is near enough for a gradient."""
    outputs, count = margins.shape
    totals = np.full(count, np.float32(outputs == 1))  # With one output, the other class has the margin 0.
    for k in range(outputs):
        for i in range(count):
            clipped = min(max(margins[k, i], np.float32(-40)), np.float32(40))
            power = np.float32(1) + clipped * np.float32(1 / 256)
            for _ in range(8):
                power *= power
            probabilities[k, i] = power
            totals[i] += power
    for k in range(outputs):
        for i in range(count):
            probabilities[k, i] /= totals[i]


@kernel
def _draw_by_error(
    probabilities: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    priorities, total = np.empty(len(targets), np.float32), 1e-30
    for i in range(len(targets)):
        error = abs(np.float32(targets[i] >= 0) - probabilities[np.uint32(max(targets[i], 0)), i])
        priorities[i] = weights[i] * (np.float32(0.03) + error)
        total += priorities[i]
    rate, unit = np.float32(count / total), np.float32(2**20)
    rows, position = np.empty(len(targets) + 1, np.uint32), np.uint64(phase * (unit - 1))
    for i in range(len(targets)):
        rows[position >> np.uint64(20)] = i
        position += np.uint64(np.int32(min(priorities[i] * rate, np.float32(1)) * unit))
    row_weights = np.empty(position >> np.uint64(20), np.float32)
    for j in range(len(row_weights)):
        row_weights[j] = weights[rows[j]] / min(priorities[rows[j]] * rate, np.float32(1))
    return rows[: len(row_weights)], row_weights


@kernel
def _gather(bins: np.ndarray, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    gathered = np.empty((len(features), len(rows)), np.uint8)
    for f in range(len(features)):
        source, target = bins[features[f]], gathered[f]
        for j in range(len(rows)):
            target[j] = source[rows[j]]
    return gathered


@kernel
def _boost(
    bins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    candidates: np.ndarray,
    sketches: np.ndarray,
    learning_rate: float,
    ridge: float,
    depth: int,
    slices: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree for each row of candidate features: their features, cuts, leaves and each level's gain."""
    (outputs, count), trees = margins.shape, len(candidates)
    features, cuts = np.zeros((trees, depth), np.int64), np.zeros((trees, depth), np.uint8)
    leaves, gains = np.zeros((trees, 2**depth, outputs), np.float32), np.zeros((trees, depth))
    gradients, curvatures = np.empty_like(margins), np.empty_like(margins)
    found, sums = np.empty(count, np.uint8), np.empty((2**depth, 2), np.float32)
    for tree in range(trees):
        _softmax(margins, gradients)
        for k in range(outputs):
            for i in range(count):
                p = gradients[k, i]
                gradients[k, i] = weights[i] * (np.float32(targets[i] == k) - p)
                curvatures[k, i] = weights[i] * p * (np.float32(1) - p)

        start = tree % slices * count // slices
        slopes = np.empty((min(count - start, count // slices + 1), LANES), np.float32)
        for j in range(len(slopes)):
            slope, curvature = broadcast(0), np.float32(0)
            for k in range(outputs):
                slope = slope + broadcast(gradients[k, start + j]) * load(sketches[tree], k)
                curvature += curvatures[k, start + j]
            store(slopes, j, slope)
            slopes[j, 0] = curvature / min(outputs, 3)

        found[:] = 0
        for level in range(depth):
            feature, cut, gain = _best_split(
                bins, start, candidates[tree], found, 2**level, slopes, ridge / slices
            )
            features[tree, level], cuts[tree, level], gains[tree, level] = feature, cut, gain
            column = bins[feature]
            for i in range(count):
                found[i] = found[i] + found[i] + np.uint8(column[i] > np.uint8(cut))

        for k in range(outputs):
            sums[:] = 0
            for i in range(count):
                sums[found[i], 0] += gradients[k, i]
                sums[found[i], 1] += curvatures[k, i]
            steps = leaves[tree, :, k]
            for leaf in range(len(sums)):
                steps[leaf] = learning_rate * min(max(sums[leaf, 0] / (sums[leaf, 1] + ridge), -2), 2)
            for i in range(count):
                margins[k, i] += steps[found[i]]
    return features, cuts, leaves, gains


@kernel
def _best_split(
    bins: np.ndarray,
    start: int,
    candidates: np.ndarray,
    found: np.ndarray,
    nodes: int,
    slopes: np.ndarray,
    ridge: float,
) -> tuple[int, int, float]:
    """The feature and bin that most raise Σ |gradient|² / (curvature + ridge), summed over all the nodes.

    ``slopes`` is for the samples from ``start`` on, with curvature in lane 0 and gradients in the others.
    """
    histogram, scores = np.empty((nodes * _BINS, LANES), np.float32), np.empty((_BINS, LANES), np.float32)
    cells, own, least = np.empty(len(slopes), np.uint16), found[start:], np.float32(ridge)
    best_feature, best_cut, best_gain = candidates[0], _BINS - 1, 0.0
    for feature in candidates:
        histogram[:], scores[:], column = 0, 0, bins[feature, start:]
        for j in range(len(slopes)):
            cells[j] = own[j] * _BINS + column[j]
        for j in range(len(slopes)):
            store(histogram, cells[j], load(histogram, cells[j]) + load(slopes, j))
        for node in range(0, nodes * _BINS, _BINS):
            left, total = broadcast(0), broadcast(0)
            for b in range(_BINS):
                total = total + load(histogram, node + b)
            for b in range(_BINS):
                left = left + load(histogram, node + b)
                right = total - left
                score = left * left * broadcast(np.float32(1) / (first(left) + least))
                score = score + right * right * broadcast(np.float32(1) / (abs(first(right)) + least))
                store(scores, b, load(scores, b) + score)
        for b in range(_BINS):
            gain = 0.0
            for lane in range(1, LANES):
                gain += scores[b, lane] - scores[_BINS - 1, lane]
            if gain > best_gain:
                best_feature, best_cut, best_gain = feature, b, gain
    return best_feature, best_cut, best_gain
