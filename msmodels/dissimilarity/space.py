"""The dissimilarity space (Eq. 1), and the base class of the classifiers that learn in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from msmodels.errors import InputError
from msmodels.evaluation.splits import fold_ids
from msmodels.imaging.classes import check_classes
from msmodels.imaging.groups import is_missing
from msmodels.threads import side_by_side

N_FOLDS = 5


@dataclass(frozen=True)
class Space:
    """Labelled images, each placed by its dissimilarities to a representation set drawn from among them.

    Attributes
    ----------
    matrix : (images, prototypes)
    labels : (images,)
        Class numbers from 0, with none left out.
    groups : (images,)
        Images with the same number are held out together.
    prototypes : (prototypes,)
        The row of each column's image, ascending.
    n_originals
        If given, the space is square, and the images after so many are altered copies of those.
    """

    matrix: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    prototypes: np.ndarray
    n_originals: int | None = None

    @classmethod
    def square(cls, matrix: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> "Space":
        """The space in which every image is a prototype."""
        rows = np.arange(len(labels))
        return cls(matrix, labels, rows if groups is None else groups, rows)

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def originals(self) -> "Space":
        """The space without any copies."""
        own = slice(self.n_originals)
        return Space(self.matrix[own, own], self.labels[own], self.groups[own], self.prototypes[own])


class Head(Protocol):
    """A fitted classifier: what `Learner.fit` returns."""

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """(queries, prototypes) to (queries, classes). The highest score is the predicted class."""


class Plan(NamedTuple):
    """Work that can run in parallel: the fit on all images, and jobs that fill in the held-out ``scores``."""

    final_fit: Callable[[], Head]
    jobs: Sequence[Callable[[], None]]
    scores: np.ndarray


class Learner:
    """An unfitted classifier. A subclass defines `fit`, and inherits cross-validation."""

    scores_fade: ClassVar[bool] = False
    """Whether scores fall from 1 to 0 far from the training images, so that they help measure novelty."""

    def fit(self, space: Space) -> Head:
        raise NotImplementedError

    def fit_and_score(
        self, space: Space, seed: int = 0, n_jobs: int | None = None
    ) -> tuple[Head, np.ndarray]:
        """The head fitted on all the images, and their `held_out_scores`."""
        final_fit, jobs, scores = self._plan(space, seed, n_jobs)
        return side_by_side(final_fit, *jobs, n_jobs=n_jobs)[0], scores

    def held_out_scores(self, space: Space, seed: int = 0) -> np.ndarray:
        """Each image's scores, (images, classes), from a head that has seen nothing of its group."""
        _, jobs, scores = self._plan(space, seed, 1)
        side_by_side(*jobs, n_jobs=1)
        return scores

    def _plan(self, space: Space, seed: int, n_jobs: int | None) -> Plan:
        """Cross-validation by refitting for each fold.

        A fold leaves the representation set as well as the training set: its columns go with its rows.
        """
        folds = fold_ids(N_FOLDS, len(space.labels), space.labels, space.groups, seed)
        scores = np.zeros((len(folds), space.n_classes))

        def score(fold: int) -> None:
            held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            columns = np.flatnonzero(folds[space.prototypes] != fold)
            classes, labels = np.unique(space.labels[kept], return_inverse=True)
            if len(classes) < 2 or not len(columns):
                return
            prototypes = np.searchsorted(kept, space.prototypes[columns])
            head = self.fit(
                Space(space.matrix[np.ix_(kept, columns)], labels, space.groups[kept], prototypes)
            )
            found = head.scores(space.matrix[np.ix_(held, columns)])
            scores[held] = found.min()
            scores[np.ix_(held, classes)] = found

        return Plan(partial(self.fit, space), [partial(score, fold) for fold in np.unique(folds)], scores)


def class_numbers(y: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each of ``count`` labels as a position among them."""
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise InputError(f"The labels have shape {labels.shape}. Expected one for each of {count} items.")
    if missing := [row for row, label in enumerate(y) if is_missing(label)]:
        raise InputError(f"{len(missing)} labels are missing, the first at position {missing[0]}.")
    if not count:
        raise InputError("There are no labels. A classifier needs at least two classes.")
    check_classes(labels.tolist())
    return np.unique(labels, return_inverse=True)


def testable(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which images can be scored held out: those whose class also occurs in another group."""
    one_group = np.empty(labels.max() + 1, groups.dtype)
    one_group[labels] = groups
    return np.bincount(labels, groups != one_group[labels])[labels] > 0


def held_out_accuracy(scores: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """The share of `testable` images whose highest score is their class's, or 0 if there are none."""
    hits = (scores.argmax(axis=1) == labels)[testable(labels, groups)]
    return float(hits.mean()) if len(hits) else 0.0
