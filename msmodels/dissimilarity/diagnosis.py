"""What other choices would have scored, and what the dissimilarity space looks like."""

from collections.abc import Iterator

import numpy as np

from msmodels.dissimilarity.learners.linear import principal_axes
from msmodels.dissimilarity.space import Learner, Space
from msmodels.dissimilarity.weighing import Weighing
from msmodels.threads import thread_map

CURVE_POINTS = 5
CURVE_REPEATS = 3


def accuracy_of(
    learner: Learner, train: np.ndarray, labels: np.ndarray, test: np.ndarray, truth: np.ndarray
) -> float:
    """Fit on a square matrix, and score a matrix (test images, training images). Labels may be names."""
    classes, numbers = np.unique(labels, return_inverse=True)
    scores = learner.fit(Space.square(train, numbers)).scores(test)
    return float(np.mean(classes[scores.argmax(axis=1)] == truth))


def method_accuracies(
    learner: Learner,
    weighing: Weighing,
    train: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    truth: np.ndarray,
) -> dict[str, float]:
    """Test accuracy of each rule, of the best scale in training, and averaged over scales."""
    rules, maxima = weighing.combinations, weighing.combination("a").maxima.astype(np.float32)
    by_rule = thread_map(
        lambda rule: accuracy_of(learner, rule(train), labels, rule(test), truth), rules.values()
    )
    by_scale = thread_map(
        lambda i: accuracy_of(learner, train[..., i] / maxima[i], labels, test[..., i] / maxima[i], truth),
        range(len(maxima)),
    )
    alone = {"best-scale": by_scale[weighing.accuracies.argmax()], "mean-scale": float(np.mean(by_scale))}
    return dict(zip(rules, by_rule, strict=True)) | alone


def learning_curve(
    learner: Learner,
    train: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    truth: np.ndarray,
    seed: int = 0,
) -> Iterator[tuple[int, int, float]]:
    """(training images, repeat, test accuracy), for random parts from one image a class up."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    largest, random = max(map(len, members)), np.random.default_rng(seed)
    for size in np.unique(np.geomspace(1, largest, CURVE_POINTS).round().astype(int)):
        for repeat in range(CURVE_REPEATS if size < largest else 1):
            rows = np.concatenate([random.permutation(rows)[:size] for rows in members])
            yield (
                len(rows),
                repeat,
                accuracy_of(learner, train[np.ix_(rows, rows)], labels[rows], test[:, rows], truth),
            )


def plane_map(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Both sets of images, (images, 2), along the training images' two principal axes in the space.

    Rows are centred first, or the main axis would only tell how far an image is from all the others.
    """
    points = np.concatenate([train, test], dtype=float)
    points -= points.mean(axis=1, keepdims=True)
    points -= points[: len(train)].mean(axis=0)
    return points @ principal_axes(points[: len(train)], 2)
