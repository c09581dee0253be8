"""Ridge regression of the classes on exp(−D / 2 mean D), whose held-out scores have a closed form."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from msmodels.dissimilarity.learners.cholesky import Cholesky
from msmodels.dissimilarity.space import N_FOLDS, Learner, Plan, Space
from msmodels.evaluation.splits import fold_ids
from msmodels.model_file.records import record
from msmodels.threads import thread_imap

PENALTY = 1e-3
WIDTH = 2.0
"""The kernel's width, as a multiple of the mean dissimilarity."""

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
        """Fit where every image is a prototype. `fit_and_score` takes any space."""
        width = _width(space)
        factor = _factor(_kernel(space.matrix, width), self.penalty)
        return RidgeHead(width, factor.solve(one_hot(space.labels)))

    def _plan(self, space: Space, seed: int, n_jobs: int | None) -> Plan:
        """Where every image is a prototype, each group is left out in turn, at the cost of one fit."""
        if len(space.prototypes) < len(space.labels):
            return self._nystrom_plan(space, seed, n_jobs)
        targets = one_hot(space.labels)
        scores = np.empty_like(targets)

        def score() -> None:
            inverse = ridge_inverse(_kernel(space.matrix, _width(space)), self.penalty)
            scores[:] = targets - GroupInverses(inverse, space.groups) @ (inverse @ targets)

        return Plan(partial(self.fit, space), [score], scores)

    def _nystrom_plan(self, space: Space, seed: int, n_jobs: int | None) -> Plan:
        """Normal equations are sums over images, so each fold's part is computed once, for all fits."""
        folds, width = fold_ids(N_FOLDS, len(space.labels), space.labels, space.groups, seed), _width(space)
        members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        grams, rights = _normal_equations(space, members, width, n_jobs)
        normal = grams.sum(axis=0) + self.penalty * _kernel(space.matrix[space.prototypes], width)
        right = rights.sum(axis=0)
        scores = np.zeros((len(folds), space.n_classes))

        def score(fold: int) -> None:
            rows, kept = members[fold], np.flatnonzero(folds[space.prototypes] != fold)
            if len(kept):
                rest = (normal - grams[fold])[np.ix_(kept, kept)], (right - rights[fold])[kept]
                head = self._solved(*rest, width)
                for part in _blocks(rows):
                    scores[part] = head.scores(space.matrix[np.ix_(part, kept)])

        jobs = [partial(score, fold) for fold in range(len(members))]
        return Plan(partial(self._solved, normal, right, width), jobs, scores)

    def _solved(self, normal: np.ndarray, right: np.ndarray, width: float) -> RidgeHead:
        return RidgeHead(width, _factor(normal, self.penalty**2).solve(right))


def one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)


def ridge_inverse(kernel: np.ndarray, penalty: float) -> np.ndarray:
    """A = (kernel + penalty · I)⁻¹."""
    return _factor(kernel, penalty).inverse()


class GroupInverses:
    """The block-diagonal B that inverts each group's block of A. Held-out residuals are B A Y.

    Groups of one size are worked on together: ``members`` has their rows, (groups, size), for each size.
    """

    def __init__(self, inverse: np.ndarray, groups: np.ndarray) -> None:
        sizes, order = np.bincount(groups)[groups], np.argsort(groups, kind="stable")
        self.members = [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]
        self._blocks = [np.linalg.inv(inverse[rows[:, :, None], rows[:, None, :]]) for rows in self.members]

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        product = np.empty_like(values)
        for rows, blocks in zip(self.members, self._blocks, strict=True):
            product[rows] = blocks @ values[rows]
        return product


def _normal_equations(
    space: Space, members: list[np.ndarray], width: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Kᵀ K and Kᵀ Y over each set of rows. They square K's condition number, so they are in doubles."""
    shape, targets = (len(members), len(space.prototypes)), one_hot(space.labels)
    grams, rights = np.zeros((*shape, shape[1])), np.zeros((*shape, space.n_classes))

    def products(job: tuple[int, np.ndarray]) -> tuple[int, np.ndarray, np.ndarray]:
        owner, rows = job
        block = _similarities(space.matrix[rows], width).astype(float)
        return owner, block.T @ block, block.T @ targets[rows]

    jobs = [(owner, block) for owner, rows in enumerate(members) for block in _blocks(rows)]
    for owner, gram, right in thread_imap(products, jobs, n_jobs):
        grams[owner] += gram
        rights[owner] += right
    return grams, rights


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS))


def _width(space: Space) -> float:
    return WIDTH * float(space.matrix.mean(dtype=float)) or 1.0


def _similarities(matrix: np.ndarray, width: float) -> np.ndarray:
    exponents = np.multiply(matrix, -1 / width, dtype=np.float32)
    return np.exp(exponents, out=exponents)


def _kernel(matrix: np.ndarray, width: float) -> np.ndarray:
    return _similarities(matrix + matrix.T, 2 * width)


def _factor(kernel: np.ndarray, penalty: float) -> Cholesky:
    """The factor of kernel + penalty · I.

    Dissimilarities that are not Euclidean give negative eigenvalues, so the penalty grows until it is more
    than twice the largest of them.
    """
    if factor := Cholesky.of(kernel, penalty):
        return factor
    while not (Cholesky.of(kernel, 4 * penalty) and (factor := Cholesky.of(kernel, 8 * penalty))):
        penalty *= 8
    return factor
