"""The combining rules as a scikit-learn transformer, for dissimilarities computed elsewhere."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.rules import Combination, rule_weights, stack_maxima
from msmodels.dissimilarity.space import Learner, class_numbers
from msmodels.dissimilarity.weighing import check_rule, chosen_learner, weigh, weighing_sample
from msmodels.errors import InputError
from msmodels.evaluation.splits import seed_of
from msmodels.imaging.groups import group_numbers
from msmodels.model_file.records import record
from msmodels.model_file.savable import Savable


@record("scale-combiner")
class ScaleCombiner(Savable, TransformerMixin, BaseEstimator):
    """Turns a stack of dissimilarities (queries, references, scales) into one matrix (queries, references).

    `fit` takes the square stack among the training items, which need not be symmetric. The estimator is
    tagged as pairwise, so cross-validation cuts a stack's columns as well as its rows.

    Parameters
    ----------
    rule : str, default="e"
        "a" to "f" from the paper, "learned" weights, or "auto" to choose among these by cross-validation.
    scales : list of float, optional
        Each matrix's σ, which rules b and c weigh by. By default 1, 2, 3 and so on.
    learner : str, default="ridge"
        "ridge", "svm" or "lda": the classifier whose cross-validated accuracy gives α.
    random_state : int, default=0
        Fixes every random choice.
    n_jobs : int, optional
        The number of threads. By default, every core.

    Attributes
    ----------
    rule_ : str
        The rule that is applied.
    weights_ : array of shape (scales,)
        Each scale's weight.
    maxima_ : array of shape (scales,)
        What each scale is first divided by.
    alpha_ : array of shape (scales,) or None
        Each scale's accuracy above chance, or None under a rule that needs no labels.
    """

    def __init__(
        self,
        rule: str = "e",
        scales: Sequence[float] | np.ndarray | None = None,
        learner: str | Learner = "ridge",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.rule = rule
        self.scales = scales
        self.learner = learner
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array of shape (items, items, scales)
            The dissimilarities among the training items.
        y : array-like, optional
            Each item's class. Rules a, b, c and f need none.
        groups : array-like, optional
            Items of one group are only held out together.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_rule(self.rule)
        stack, learner = _checked(X), chosen_learner(self.learner)
        if stack.shape[0] != stack.shape[1]:
            raise InputError(
                f"The stack has shape {stack.shape}. Expected the training items on both of its first axes."
            )
        scales = np.arange(1, stack.shape[2] + 1) if self.scales is None else np.asarray(self.scales, float)
        if scales.shape != stack.shape[2:] or not np.all((scales >= 0) & np.isfinite(scales)):
            raise InputError(
                f"The scales are {self.scales}. Expected {stack.shape[2]} numbers, none negative."
            )
        self.maxima_, self.alpha_, self.n_features_in_ = stack_maxima(stack), None, len(stack)
        if self.rule in ("a", "b", "c", "f"):
            self.rule_, self.weights_ = self.rule, rule_weights(self.rule, scales)
            return self

        labels, seed = class_numbers(y, len(stack))[1], seed_of(self.random_state)
        rows = weighing_sample(labels, seed)
        groups = group_numbers(groups, len(stack))[rows]
        weighing = weigh(
            stack[np.ix_(rows, rows)], labels[rows], groups, Sources.at(scales), learner, seed, self.n_jobs
        )
        found = weighing.combination(self.rule)
        self.alpha_, self.rule_, self.weights_ = weighing.alpha, found.rule, found.weights
        if found.rule == "learned":
            self.weights_ = found.weights * self.maxima_ / found.maxima
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Combine the scales.

        Parameters
        ----------
        X : array of shape (queries, items, scales)
            Dissimilarities to the training items.

        Returns
        -------
        array of shape (queries, items)
            The combined dissimilarities.
        """
        check_is_fitted(self)
        stack, expected = _checked(X), (self.n_features_in_, len(self.weights_))
        if stack.shape[1:] != expected:
            raise InputError(
                f"The stack has shape {stack.shape}. Expected (queries, {expected[0]}, {expected[1]})."
            )
        return Combination(self.rule_, self.weights_, self.maxima_)(stack)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.three_d_array = tags.input_tags.positive_only = True
        tags.input_tags.two_d_array = False
        return tags


def _checked(values: Any) -> np.ndarray:
    stack = np.asarray(values, np.float32)
    if stack.ndim != 3 or not stack.size:
        raise InputError(f"The stack has shape {stack.shape}. Expected (queries, references, scales).")
    if not 0 <= stack.min() <= stack.max() < np.inf:
        raise InputError(
            f"The stack holds values from {stack.min():g} to {stack.max():g}. "
            "Expected finite, non-negative dissimilarities."
        )
    return stack
