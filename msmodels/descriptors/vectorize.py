"""Histograms and covariances as vectors that can be compared by Euclidean distance."""

import numpy as np

_VARIANCE_FLOOR = 3e-4
_DEVIATION_FLOOR = 1e-3


def hellinger(counts: np.ndarray) -> np.ndarray:
    """Roots of the shares along the last axis, for Hellinger's distance."""
    shares = counts.astype(np.float32)
    shares /= np.maximum(shares.sum(axis=-1, keepdims=True), 1e-12)
    return np.sqrt(shares, out=shares)


def covariances(moments: np.ndarray) -> np.ndarray:
    """From the lower triangle of Σ x xᵀ in the last two axes, for vectors x that end in a 1."""
    moments = moments / moments[..., -1:, -1:]
    means = moments[..., -1, :-1]
    return moments[..., :-1, :-1] - means[..., :, None] * means[..., None, :]


def correlations(covariance: np.ndarray) -> np.ndarray:
    """Correlations from covariances. Those of a nearly constant value go to zero."""
    deviations = np.sqrt(np.diagonal(covariance, 0, -2, -1).clip(0)) + _DEVIATION_FLOOR
    return covariance / (deviations[..., :, None] * deviations[..., None, :])


def log_euclidean(matrices: np.ndarray) -> np.ndarray:
    """The upper triangle of the logarithm of positive matrices, of which it reads the lower."""
    variances, axes = np.linalg.eigh(matrices)
    logarithm = (axes * np.log(np.maximum(variances, 0) + _VARIANCE_FLOOR)[..., None, :]) @ axes.mT
    rows, columns = np.triu_indices(matrices.shape[-1])
    # An entry off the diagonal stands for two.
    return logarithm[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def means_and_spreads(vectors: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The mean and the standard deviation of each set of entries, times the root of its size.

    ``sets`` numbers the entries of the last axis. A set of one has no deviation. Norms are kept.
    """
    sizes, order = np.bincount(sets)[sets], np.argsort(sets, kind="stable")
    entries, parts = np.moveaxis(vectors, -1, 0), []
    for size in np.unique(sizes).tolist():
        members = entries[order[sizes[order] == size].reshape(-1, size).T]
        mean = sum(members) / size
        parts.append(mean * size**0.5)
        if size > 1:
            parts.append(np.sqrt(sum((members - mean) ** 2)))
    return np.moveaxis(np.concatenate(parts), 0, -1).copy()
