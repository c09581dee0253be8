"""Ridge regression of the classes on exp(−D / mean D), whose held-out scores have a closed form."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse

from msmodels.dissimilarity.space import Learner, Space
from msmodels.model_file.records import record

PENALTY = 3e-3

_BLOCK_ROWS = 2048


@record("ridge-head")
@dataclass(frozen=True)
class RidgeHead:
    """scores = exp(−matrix / width) @ coefficients."""

    width: float
    coefficients: np.ndarray

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return _similarities(matrix, self.width).astype(float) @ self.coefficients


@record("kernel-ridge")
@dataclass(frozen=True)
class KernelRidge(Learner):
    """Minimises ‖Y − K β‖² + penalty · βᵀ Kᵣ β, for Y one-hot and Kᵣ the prototypes' rows of K.

    Where every image is a prototype this is kernel ridge regression, and otherwise its Nyström form, whose
    cost is linear in the number of images.
    """

    penalty: float = PENALTY

    scores_fade: ClassVar[bool] = True

    def fit(self, space: Space) -> RidgeHead:
        width, targets = _width(space), one_hot(space.labels)
        among_prototypes = _kernel(space.matrix[space.prototypes], width)
        if len(space.prototypes) == len(targets):
            return RidgeHead(
                width, linalg.cho_solve((_factor(among_prototypes, self.penalty), True), targets)
            )
        normal = self.penalty * among_prototypes.astype(float)
        right = np.zeros((len(normal), space.n_classes))
        for start in range(0, len(targets), _BLOCK_ROWS):
            block = _similarities(space.matrix[start : start + _BLOCK_ROWS], width).astype(float)
            normal += block.T @ block
            right += block.T @ targets[start : start + _BLOCK_ROWS]
        return RidgeHead(width, linalg.cho_solve((_factor(normal, self.penalty**2), True), right))

    def held_out_scores(self, space: Space, seed: int = 0) -> np.ndarray:
        """Where every image is a prototype, each group is left out in turn, at the cost of one fit."""
        if len(space.prototypes) < len(space.labels):
            return super().held_out_scores(space, seed)
        targets = one_hot(space.labels)
        inverse = ridge_inverse(_kernel(space.matrix, _width(space)), self.penalty)
        return targets - group_inverses(inverse, space.groups) @ (inverse @ targets)


def one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)


def ridge_inverse(kernel: np.ndarray, penalty: float) -> np.ndarray:
    """A = (kernel + penalty · I)⁻¹."""
    factor = _factor(kernel, penalty)
    root = linalg.get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root


def group_inverses(inverse: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """The block-diagonal B that inverts each group's block of A. Held-out residuals are B A Y."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    entries = []
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        entries.append((np.linalg.inv(inverse[rows, columns]).ravel(), rows.ravel(), columns.ravel()))
    values, *positions = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, positions), inverse.shape)


def _width(space: Space) -> float:
    return float(space.matrix.mean(dtype=float)) or 1.0


def _similarities(matrix: np.ndarray, width: float) -> np.ndarray:
    exponents = np.multiply(matrix, -1 / width, dtype=np.float32)
    return np.exp(exponents, out=exponents)


def _kernel(matrix: np.ndarray, width: float) -> np.ndarray:
    return _similarities(matrix + matrix.T, 2 * width)


def _factor(kernel: np.ndarray, penalty: float) -> np.ndarray:
    """The lower Cholesky factor of kernel + penalty · I.

    Dissimilarities that are not Euclidean give negative eigenvalues, so the penalty grows until it is more
    than twice the largest of them.
    """

    def attempt(added: float) -> tuple[np.ndarray, int]:
        padded = kernel.copy().T
        padded[np.diag_indices_from(padded)] += added
        return linalg.get_lapack_funcs("potrf", (padded,))(padded, lower=True, overwrite_a=True)

    factor, failed = attempt(penalty)
    while failed:
        penalty *= 8
        failed = attempt(penalty / 2)[1]
        if not failed:
            factor = attempt(penalty)[0]
    return factor
