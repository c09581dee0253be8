"""Histograms and covariances as vectors, between which the Euclidean distance is the fitting one."""

from functools import cache

import numpy as np

_VARIANCE_FLOOR = 1e-4


def hellinger(counts: np.ndarray) -> np.ndarray:
    """Roots of the shares along the last axis, for Hellinger's distance."""
    return np.sqrt(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12))


def log_covariance(products: np.ndarray, sums: np.ndarray, count: int) -> np.ndarray:
    """From Σ x xᵀ and Σ x, the upper triangle of the covariance's logarithm, for the log-Euclidean distance."""
    variances, axes = np.linalg.eigh(products / count - np.outer(sums, sums) / count**2)
    logarithm = (axes * np.log(np.maximum(variances, 0) + _VARIANCE_FLOOR)) @ axes.T
    upper, weights = _upper_triangle(len(sums))
    return logarithm[upper] * weights


@cache
def _upper_triangle(size: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """An entry off the diagonal stands for two."""
    rows, columns = np.triu_indices(size)
    return (rows, columns), np.where(rows == columns, 1, np.sqrt(2))
