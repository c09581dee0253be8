"""Learning curves for the six rules, single scales, and the baselines that the paper argues against."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from msmodels.dissimilarity.learners.linear import LinearSVM
from msmodels.dissimilarity.rules import (
    RULES,
    Combination,
    relative_accuracies,
    rule_weights,
    scale_accuracies,
    stack_maxima,
)
from msmodels.dissimilarity.space import Learner, Space
from msmodels.errors import InputError, some
from msmodels.model_file.records import record
from msmodels.threads import thread_map

MAX_SIZES = 6
ALL_DATA = "-all-data"
"""Ends the name of a rule whose α comes from every image, test images too, as in the paper."""
ONE_SIZE = "-one-size"
"""Ends the name of a rule whose combined matrix is divided by its maximum, like a single scale's."""


@dataclass(frozen=True)
class Study:
    """Everything that a curve is drawn from.

    Attributes
    ----------
    stack : (images, images, scales)
    labels, groups : (images,)
        Class numbers from 0. No test image shares a group with a training image.
    given_test : (images,)
        The test images of a given split. If there are none, whatever is not drawn for training is tested.
    features : (images, scales, length)
        What the baseline concatenates. Without them it concatenates the dissimilarities.
    """

    stack: np.ndarray
    scales: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    given_test: np.ndarray
    learner: Learner
    features: np.ndarray | None = None


@record("curve-point")
@dataclass(frozen=True)
class Point:
    """One training set's results: test accuracy by method and by scale, and α by scale."""

    n_train: int
    methods: dict[str, float]
    scales: np.ndarray
    alpha: np.ndarray


def training_sizes(names: np.ndarray, given_test: np.ndarray) -> list[int]:
    """Images a class, geometrically from two to all of a given split, or else to two thirds."""
    classes, labels = np.unique(names, return_inverse=True)
    available = np.bincount(labels[~given_test], minlength=len(classes))
    largest = available if given_test.any() else 2 * available // 3
    if len(classes) < 2:
        raise InputError(f"A learning curve needs two classes, and there is only {classes[0]}.")
    if largest.min() < 2:
        raise InputError(
            "A learning curve needs two training images of each class, and more to test on, "
            f"which these classes lack: {some(classes[largest < 2].tolist())}."
        )
    return np.unique(np.geomspace(2, largest.min(), MAX_SIZES).round()).astype(int).tolist()


def first_of_each_class(order: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The first ``count`` rows of each class, where rows come in ``order``. The result is sorted."""
    return np.sort(
        np.concatenate([order[labels[order] == label][:count] for label in np.unique(labels[order])])
    )


def draw(study: Study, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows. With one seed, each training set holds the smaller ones."""
    # Whole groups come one after another, so that as few test images as possible are lost to them.
    rank = np.random.default_rng(seed).permutation(study.groups.max() + 1)[study.groups]
    order = np.argsort(rank, kind="stable")
    train = first_of_each_class(order[~study.given_test[order]], study.labels, size)
    testable = ~np.isin(study.groups, study.groups[train]) & (study.given_test | ~study.given_test.any())
    if not testable.any():
        raise InputError(
            f"With {size} training images a class, every other image is a copy of one or in its group."
        )
    return train, np.flatnonzero(testable)


def estimate_alpha(study: Study, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each scale's cross-validated accuracy among ``rows``, and its α."""
    labels, groups = study.labels[rows], study.groups[rows]
    accuracies = scale_accuracies(_cut(study.stack, rows, rows), labels, study.learner, groups)
    return accuracies, relative_accuracies(accuracies, labels, groups)


def measure(study: Study, size: int, seed: int, all_data_alpha: np.ndarray) -> Point:
    """Train every method on one draw of ``size`` images a class, and test it on the rest."""
    train, test = draw(study, size, seed)
    rows = np.concatenate([train, test])
    stack = _cut(study.stack, rows, train)
    maxima = stack_maxima(stack[: len(train)])
    accuracies, alpha = estimate_alpha(study, train)

    def combined(rule: str, alpha: np.ndarray) -> np.ndarray:
        return Combination(rule, rule_weights(rule, study.scales, alpha), maxima)(stack)

    def one_size(rule: str) -> np.ndarray:
        matrix = combined(rule, alpha)
        return matrix / (matrix[: len(train)].max() or 1)

    def single(scale: int) -> np.ndarray:
        return stack[..., scale] / np.float32(maxima[scale])

    def concatenated() -> np.ndarray:
        blocks = np.moveaxis(stack, -1, 1) if study.features is None else study.features[rows]
        spread = np.sqrt(blocks[: len(train)].var(axis=0).mean(axis=1, keepdims=True))
        return (blocks / np.where(spread > 0, spread, 1)).reshape(len(rows), -1)

    def accuracy(representation: Callable[[], np.ndarray]) -> float:
        fitted, tested = np.split(representation(), [len(train)])
        head = study.learner.fit(Space.square(fitted, study.labels[train]))
        return float(np.mean(head.scores(tested).argmax(axis=1) == study.labels[test]))

    methods: dict[str, Callable[[], np.ndarray]] = {"concatenated": concatenated}
    methods |= {rule: partial(combined, rule, alpha) for rule in RULES}
    methods |= {rule + ALL_DATA: partial(combined, rule, all_data_alpha) for rule in "de"}
    if isinstance(study.learner, LinearSVM):  # Discriminant analysis does not notice a matrix's size.
        methods |= {rule + ONE_SIZE: partial(one_size, rule) for rule in RULES}
    singles: list[Callable[[], np.ndarray]] = [partial(single, i) for i in range(len(maxima))]
    scores = thread_map(accuracy, [*methods.values(), *singles])
    by_scale = np.array(scores[len(methods) :])
    by_method = dict(zip(methods, scores, strict=False))
    by_method |= {
        "mean-scale": float(by_scale.mean()),
        "selected-scale": float(by_scale[accuracies.argmax()]),
    }
    return Point(len(train), by_method, by_scale, alpha)


def best_scale(points: list[Point]) -> int:
    """The paper's reference: the scale whose *test* error is least on average, which no user could know."""
    return int(np.mean([point.scales for point in points], axis=0).argmax())


def _cut(stack: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Part of a stack, with each scale's matrix contiguous."""
    part = np.empty((stack.shape[-1], len(rows), len(columns)), np.float32)
    for scale, matrix in enumerate(part):
        stack[rows, :, scale].take(columns, axis=1, out=matrix, mode="clip")
    return np.moveaxis(part, 0, -1)
