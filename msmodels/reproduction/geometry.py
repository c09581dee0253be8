"""How far a dissimilarity matrix is from being distances between points."""

import numpy as np

MAX_EIGEN_ROWS = 1000


def asymmetry(matrix: np.ndarray) -> float:
    """‖D − Dᵀ‖ / ‖D + Dᵀ‖ in the Frobenius norm: 0 when symmetric, and at most 1."""
    return float(np.linalg.norm(matrix - matrix.T) / (np.linalg.norm(matrix + matrix.T) or 1))


def negative_eigenfraction(matrix: np.ndarray) -> float:
    """The negative eigenvalues' share of the Gram matrix's spectrum: 0 exactly when D is Euclidean.

    The Gram matrix is −½ J D² J, with D made symmetric and J centring. A large matrix is thinned evenly.
    """
    step = -(-len(matrix) // MAX_EIGEN_ROWS)
    part = matrix[::step, ::step].astype(float)
    gram = -(((part + part.T) / 2) ** 2) / 2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    spectrum = np.linalg.eigvalsh(gram)
    return float(np.maximum(-spectrum, 0).sum() / (np.abs(spectrum).sum() or 1))
