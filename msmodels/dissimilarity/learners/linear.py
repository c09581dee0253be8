"""The paper's two classifiers, which treat the dissimilarity space as a Euclidean one."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from msmodels.dissimilarity.space import Learner, Space
from msmodels.errors import InputError
from msmodels.model_file.records import record

MAX_SVM_IMAGES = 10_000

_SPARE_DIRECTIONS = 20
_POWER_STEPS = 2


@record("linear-head")
@dataclass(frozen=True)
class LinearHead:
    """scores = matrix @ coefficients + intercepts."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.coefficients + self.intercepts


@record("pca-lda")
@dataclass(frozen=True)
class PcaLda(Learner):
    """Linear discriminant analysis on the leading principal components. Scores are log posteriors.

    It keeps at most half as many components as the pooled covariance has degrees of freedom.
    """

    components: int = 60

    def fit(self, space: Space) -> LinearHead:
        labels, sizes = space.labels, np.bincount(space.labels)
        mean = space.matrix.mean(axis=0, dtype=float)
        centred = space.matrix - mean
        freedom = len(labels) - len(sizes)
        axes = principal_axes(centred, min(self.components, freedom // 2 or len(sizes) - 1))
        points = centred @ axes
        centres = np.eye(len(sizes))[labels].T @ points / sizes[:, None]
        deviations = points - centres[labels]
        covariance = deviations.T @ deviations / max(freedom, 1)
        # Classes may not vary at all along some axes.
        covariance[np.diag_indices_from(covariance)] += 1e-9 * points.var() + 1e-30
        directions = np.linalg.solve(covariance, centres.T)
        coefficients = axes @ directions
        intercepts = np.log(sizes / len(labels)) - np.vecdot(centres, directions.T) / 2 - mean @ coefficients
        return LinearHead(coefficients, intercepts)


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """(columns, count), by subspace iteration from evenly spaced rows, which costs far less than an SVD."""
    width = min(count + _SPARE_DIRECTIONS, *centred.shape)
    basis = centred[np.linspace(0, len(centred) - 1, width).astype(int)].T
    for _ in range(_POWER_STEPS):
        basis = linalg.qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
    projected = centred @ basis
    return basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]


@record("pairwise-head")
@dataclass(frozen=True)
class PairwiseHead:
    """One linear SVM for each pair of classes, in libsvm's dual form.

    A class's score is its number of votes, plus a fraction of a vote from its margins to break ties.

    Attributes
    ----------
    centre : (prototypes,)
    support : (vectors, prototypes)
        The support vectors minus the centre, ordered by class.
    labels : (vectors,)
    duals : (classes - 1, vectors)
        Each vector's coefficient against each of the other classes.
    intercepts : (pairs,)
    """

    centre: np.ndarray
    support: np.ndarray
    labels: np.ndarray
    duals: np.ndarray
    intercepts: np.ndarray

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        n_classes, pairs = len(self.duals) + 1, np.arange(len(self.intercepts))
        first, second = np.triu_indices(n_classes, 1)
        pair_of = np.zeros((n_classes, n_classes), int)
        pair_of[first, second] = pair_of[second, first] = pairs
        other, vector = np.indices(self.duals.shape).reshape(2, -1)
        other += other >= self.labels[vector]
        machines = sparse.coo_array((self.duals.ravel(), (pair_of[self.labels[vector], other], vector)))
        signs = np.repeat(np.array([1, -1], np.float32), len(pairs))
        sides = sparse.csr_array((signs, (np.r_[first, second], np.r_[pairs, pairs])))
        margins = (machines @ (self.support @ (matrix - self.centre).T)).astype(np.float32)
        margins += self.intercepts[:, None].astype(np.float32)
        votes, leads = (sides @ np.sign(margins) + n_classes - 1) / 2, sides @ margins
        return (votes + leads / (3 * (np.abs(leads) + 1))).T


@record("linear-svm")
@dataclass(frozen=True)
class LinearSVM(Learner):
    """A linear support vector machine for each pair of classes, with penalty C, solved on the Gram matrix."""

    penalty: float = 1.0

    def fit(self, space: Space) -> PairwiseHead:
        from sklearn.svm import SVC

        if len(space.labels) > MAX_SVM_IMAGES:
            raise InputError(
                f"The SVM takes up to {MAX_SVM_IMAGES:,} training images, "
                f"and there are {len(space.labels):,}. "
                'Use the learner "ridge" or "lda".'
            )
        # libsvm keeps the kernel in single precision, of which an offset common to all rows would use most.
        centre = space.matrix.mean(axis=0, dtype=float)
        points = space.matrix - centre
        # SVC warns of a regression target if classes are as many as half the images, which is usual here.
        # The filter stays, because `warnings.catch_warnings` is not safe on threads.
        warnings.filterwarnings(
            "ignore", "The number of unique classes is", UserWarning, "sklearn", append=True
        )
        machine = SVC(kernel="precomputed", C=self.penalty).fit(points @ points.T, space.labels)
        sign = -1 if space.n_classes == 2 else 1  # scikit-learn flips the sign for two classes.
        rows = machine.support_
        return PairwiseHead(
            centre, points[rows], space.labels[rows], sign * machine.dual_coef_, sign * machine.intercept_
        )
