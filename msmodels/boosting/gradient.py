"""Gradient boosting of oblivious trees on the softmax loss, with cross-validation for almost nothing.

Splits cost far more to find than leaves, so they are found once, on a few samples drawn where the loss
is steep. Eight sets of leaves are then fitted side by side in the lanes of a vector: lane 0 on all the
samples, and each other lane without one fold. A fold's labels thus have a small say in which questions
are asked, but none in the answers that it is given.
"""

import numpy as np

from msmodels.boosting.lanes import LANES, first, load, spread, store
from msmodels.boosting.trees import Trees, find_leaves
from msmodels.compiled import kernel

MAX_FOLDS = LANES - 1

_BINS = 32

_ROWS = 6000
_OFFERED = 40
_L2 = 20.0
_FAVOUR = 1.0


def fit_trees(
    table: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    n_classes: int,
    *,
    n_trees: int,
    depth: int,
    learning_rate: float,
    seed: int,
) -> tuple[Trees, list[Trees]]:
    """Trees fitted on all of a uint8 ``table`` (features, samples), and without each of `MAX_FOLDS` folds.

    Two classes have one output, the log-odds of class 1. More have one each.
    """
    rng = np.random.default_rng(seed)
    n_features, n_samples = table.shape
    outputs = 1 if n_classes == 2 else n_classes
    targets = (labels - (n_classes == 2)).astype(np.int32)
    weights, folds = (weights / weights.mean()).astype(np.float32), folds.astype(np.int32)
    edges, bins = _quantile_bins(table)

    features, thresholds = np.zeros((n_trees, depth), np.int32), np.zeros((n_trees, depth), np.uint8)
    leaves = np.zeros((n_trees + 1, 2**depth, outputs, LANES), np.float32)
    margins, probabilities = np.zeros((2, n_samples, outputs, LANES), np.float32)
    found, steepness = np.zeros(n_samples, np.uint8), np.zeros(n_samples, np.float32)
    merit = np.zeros(n_features)
    for tree in range(n_trees):
        _add_tree(leaves[tree], found, targets, weights, margins, probabilities, steepness)
        sketch = _sketch(outputs, rng)
        rows, slopes = _draw(probabilities, targets, weights, steepness, sketch, _ROWS, rng.random())
        odds = 1 + _FAVOUR * n_features * merit / (merit.sum() + 1e-30)
        offered = np.argsort(rng.exponential(size=n_features) / odds)[:_OFFERED]
        chosen, cuts, gains = _grow(table, bins, offered, rows, slopes, depth, _L2)
        features[tree], thresholds[tree] = chosen, edges[chosen, cuts]
        merit *= 0.97
        np.add.at(merit, chosen, np.sqrt(gains / (gains.sum() + 1e-30)))
        find_leaves(table, 0, features[tree], thresholds[tree], found)
        _fit_leaves(found, probabilities, targets, weights, folds, learning_rate, _L2, leaves[tree + 1])
    complete, *partial = (Trees(features, thresholds, leaves[1:, ..., lane].copy()) for lane in range(LANES))
    return complete, partial


def _quantile_bins(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's highest value, (features, bins), and each value's bin, (features, 256)."""
    sample = np.sort(table[:, :: max(1, table.shape[1] // 2048)], kind="stable")
    ranks = np.arange(1, _BINS + 1) * sample.shape[1] // _BINS
    low, high = sample[:, np.maximum(ranks - 1, 0)], sample[:, np.minimum(ranks, sample.shape[1] - 1)]
    edges = low + (high - low) // 2
    edges[:, -1] = 255
    return edges, (np.arange(256)[:, None] > edges[:, None]).sum(axis=2, dtype=np.uint8)


def _sketch(outputs: int, rng: np.random.Generator) -> np.ndarray:
    """Lanes 1 to 7 for each output's gradient: its own lane, or a random mixture if lanes are too few."""
    sketch = np.zeros((outputs, LANES), np.float32)
    if outputs < LANES:
        sketch[:, 1 : outputs + 1] = np.eye(outputs)
    else:
        sketch[:, 1:] = np.linalg.qr(rng.normal(size=(outputs, LANES - 1)))[0]
    return sketch


@kernel
def _add_tree(
    leaves: np.ndarray,
    found: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    probabilities: np.ndarray,
    steepness: np.ndarray,
) -> None:
    """Add a tree to the margins, and bring the probabilities and the size of the gradients up to date."""
    outputs = margins.shape[1]
    one, small = spread(1), spread(1 / 256)
    for i in range(len(found)):
        total = spread(outputs == 1)  # With one output, the other class has the margin 0.
        for k in range(outputs):
            margin = load(margins, i * outputs + k) + load(leaves, found[i] * outputs + k)
            store(margins, i * outputs + k, margin)
            power = one + margin * small  # (1 + m / 256) ** 256 is near enough to exp(m) for a gradient.
            for _ in range(8):
                power = power * power
            store(probabilities, i * outputs + k, power)
            total = total + power
        scale = one / total
        for k in range(outputs):
            store(probabilities, i * outputs + k, load(probabilities, i * outputs + k) * scale)
        own = probabilities[i, max(targets[i], 0), 0]
        steepness[i] = weights[i] * (np.float32(0.02) + abs(np.float32(targets[i] >= 0) - own))


@kernel
def _draw(
    probabilities: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    steepness: np.ndarray,
    sketch: np.ndarray,
    count: int,
    phase: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``count`` samples, drawn systematically in proportion to their steepness.

    Returns their rows, and for each its curvature in lane 0 and its sketched gradient in the others, scaled
    to stand for the samples that were passed over.
    """
    total = 0.0
    for i in range(len(steepness)):
        total += steepness[i]
    interval = np.float32(total / count)
    rows, n = np.empty(count + 2, np.uint32), np.uint64(0)
    unit = 2**24 / interval
    position = np.uint64(phase * 2**24)
    for i in range(len(steepness)):
        position += np.uint64(np.int32(min(steepness[i] * unit, 2**24)))
        rows[n] = i
        n = position >> np.uint64(24)
    slopes = np.empty((n, LANES), np.float32)
    outputs = probabilities.shape[1]
    for j in range(len(slopes)):
        i = rows[j]
        weight = weights[i] * max(interval / steepness[i], np.float32(1))
        slope, curvature = spread(0), np.float32(0)
        for k in range(outputs):
            p = probabilities[i, k, 0]
            slope = slope + spread(weight * (np.float32(targets[i] == k) - p)) * load(sketch, k)
            curvature += p * (1 - p)
        store(slopes, j, slope)
        slopes[j, 0] = weight * curvature / min(outputs, 3)
    return rows[:n], slopes


@kernel
def _grow(
    table: np.ndarray,
    bins: np.ndarray,
    offered: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    depth: int,
    l2: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Level by level, the offered feature and bin that most raise Σ |gradient|² / (curvature + l2)."""
    binned = np.empty((len(offered), len(rows)), np.uint8)
    for f in range(len(offered)):
        values, bin_of = table[offered[f]], bins[offered[f]]
        for j in range(len(rows)):
            binned[f, j] = bin_of[values[rows[j]]]
    chosen, cuts, gains = np.zeros(depth, np.int64), np.zeros(depth, np.int64), np.zeros(depth)
    nodes = np.zeros(len(rows), np.uint16)
    histogram = np.empty((2 ** (depth - 1) * _BINS, LANES), np.float32)
    scores = np.empty((_BINS, LANES), np.float32)
    ridge = np.float32(l2)
    for level in range(depth):
        best = 0
        for f in range(len(offered)):
            histogram[: 2**level * _BINS] = 0
            scores[:] = 0
            column = binned[f]
            for j in range(len(rows)):
                cell = nodes[j] + column[j]
                store(histogram, cell, load(histogram, cell) + load(slopes, j))
            for node in range(0, 2**level * _BINS, _BINS):
                left, total = spread(0), spread(0)
                for b in range(_BINS):
                    total = total + load(histogram, node + b)
                for b in range(_BINS):
                    left = left + load(histogram, node + b)
                    right = total - left
                    score = left * left * spread(np.float32(1) / (first(left) + ridge))
                    score = score + right * right * spread(np.float32(1) / (abs(first(right)) + ridge))
                    store(scores, b, load(scores, b) + score)
            for b in range(_BINS):
                gain = 0.0
                for lane in range(1, LANES):
                    gain += scores[b, lane] - scores[_BINS - 1, lane]
                if gain > gains[level]:
                    best, cuts[level], gains[level] = f, b, gain
        chosen[level] = offered[best]
        for j in range(len(rows)):
            nodes[j] = 2 * nodes[j] + _BINS * (binned[best, j] > cuts[level])
    return chosen, cuts, gains


@kernel
def _fit_leaves(
    found: np.ndarray,
    probabilities: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    learning_rate: float,
    l2: float,
    leaves: np.ndarray,
) -> None:
    """One damped Newton step for each leaf, output and lane."""
    size, outputs, _ = leaves.shape
    included = np.ones((MAX_FOLDS, LANES), np.float32)
    for fold in range(MAX_FOLDS):
        included[fold, fold + 1] = 0
    sums = np.zeros((size, outputs, 2, LANES), np.float32)
    one = spread(1)
    for i in range(len(found)):
        weight = spread(weights[i]) * load(included, folds[i])
        for k in range(outputs):
            p, cell = load(probabilities, i * outputs + k), 2 * (found[i] * outputs + k)
            store(sums, cell, load(sums, cell) + weight * (spread(targets[i] == k) - p))
            store(sums, cell + 1, load(sums, cell + 1) + weight * p * (one - p))
    for leaf in range(size):
        for k in range(outputs):
            for lane in range(LANES):
                step = sums[leaf, k, 0, lane] / (sums[leaf, k, 1, lane] + l2)
                leaves[leaf, k, lane] = learning_rate * min(max(step, -2), 2)
