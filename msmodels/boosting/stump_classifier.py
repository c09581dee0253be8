"""AdaBoost on decision stumps, for any table of numbers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from msmodels.boosting.adaboost import fit_stumps, margin_likelihoods
from msmodels.boosting.binning import bin_edges, bin_table
from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.model_file.savable import Savable


@record("stump_boost_classifier")
class StumpBoostClassifier(Savable, ClassifierMixin, BaseEstimator):
    """Discrete AdaBoost on stumps, with each feature cut into at most 256 bins.

    The margin is Σ αₜhₜ, where hₜ = ±1 is the stump of least weighted error eₜ in round t, and
    αₜ = ½ ln((1 − eₜ) / eₜ). With more than two classes, each is boosted against the rest.

    Parameters
    ----------
    n_estimators : int, default=100
        Rounds of boosting.
    n_jobs : int, optional
        The number of threads. By default, every core.
    """

    def __init__(self, n_estimators: int = 100, *, n_jobs: int | None = None) -> None:
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table and its labels.

        Parameters
        ----------
        X : array of shape (samples, features)
            A table of numbers.
        y : array of shape (samples,)
            Each sample's class.
        sample_weight : array of shape (samples,), optional
            By default, all count alike.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not isinstance(self.n_estimators, int | np.integer) or self.n_estimators < 1:
            raise InputError(f"n_estimators must be a whole number from 1 up, not {self.n_estimators!r}.")
        table, targets = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The labels hold only one class, and boosting needs two or more.")
        weights = np.ones(len(table)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != labels.shape or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
            raise InputError("sample_weight needs a finite weight for each row, none negative, not all zero.")
        self.edges_ = bin_edges(table, weights)
        rows = bin_table(table, self.edges_, self.n_jobs)
        self.stumps_ = fit_stumps(rows, labels, weights, len(self.classes_), self.n_estimators, self.n_jobs)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give the margins.

        Parameters
        ----------
        X : array of shape (samples, features)
            A table of numbers.

        Returns
        -------
        array
            Of shape (samples,) in favour of the second of two classes, or else (samples, classes).
        """
        margins = self._margins(X)
        return margins[0] if len(margins) == 1 else margins.T

    def predict_likelihood(self, X: ArrayLike) -> np.ndarray:
        """Give the likelihoods of multi-scale stacked sequential learning.

        Parameters
        ----------
        X : array of shape (samples, features)
            A table of numbers.

        Returns
        -------
        array of shape (samples, classes)
            They need not sum to one.
        """
        margins = self._margins(X).astype(float)
        return margin_likelihoods(margins, len(self.stumps_.leaves) // len(margins)).T

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give probabilities.

        Parameters
        ----------
        X : array of shape (samples, features)
            A table of numbers.

        Returns
        -------
        array of shape (samples, classes)
            The likelihoods, scaled to a sum of one for each sample.
        """
        likelihoods = self.predict_likelihood(X)
        return likelihoods / likelihoods.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label samples.

        Parameters
        ----------
        X : array of shape (samples, features)
            A table of numbers.

        Returns
        -------
        array of shape (samples,)
            The class with the largest margin.
        """
        margins = self._margins(X)
        return self.classes_[(margins[0] > 0).astype(int) if len(margins) == 1 else margins.argmax(axis=0)]

    def _margins(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float32, reset=False)
        return self.stumps_.margins(bin_table(table, self.edges_, self.n_jobs).T)
