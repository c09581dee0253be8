"""Histograms and covariances as vectors, between which the Euclidean distance is the fitting one."""

import numpy as np

_VARIANCE_FLOOR = 1e-4


def hellinger(counts: np.ndarray) -> np.ndarray:
    """Roots of the shares along the last axis, for Hellinger's distance."""
    return np.sqrt(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12))


def log_covariance(moments: np.ndarray) -> np.ndarray:
    """The upper triangle of a covariance's logarithm, for the log-Euclidean distance.

    The last two axes of ``moments`` hold the lower triangle of Σ x xᵀ, for vectors x that end in a 1.
    """
    moments = moments / moments[..., -1:, -1:]
    means = moments[..., -1, :-1]
    variances, axes = np.linalg.eigh(moments[..., :-1, :-1] - means[..., :, None] * means[..., None, :])
    logarithm = (axes * np.log(np.maximum(variances, 0) + _VARIANCE_FLOOR)[..., None, :]) @ axes.mT
    rows, columns = np.triu_indices(means.shape[-1])
    # An entry off the diagonal stands for two.
    return logarithm[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))
