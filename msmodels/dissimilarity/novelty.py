"""How unlike the training images an image is, and whether they are enough to say so."""

from dataclasses import dataclass, replace

import numpy as np

from msmodels.dissimilarity.learned_weights import similarity_groups
from msmodels.dissimilarity.learners.ridge import KernelRidge
from msmodels.dissimilarity.space import Space, held_out_accuracy, testable
from msmodels.dissimilarity.weighing import weighing_sample
from msmodels.model_file.records import record

FALSE_ALARMS = 0.05, 0.01
"""The shares of ordinary images that exceed the limit for their class, and the limit on distance."""

FEWEST_HELD_OUT = 12
"""An ordinary image exceeds all of n held-out ones once in n + 1 times, which is over 8% for fewer."""

LEAST_SENSITIVITY = 1 / 3

_TAIL = 0.3
_LEAST_LIMIT = 1e-6
_BLOCK_ROWS = 1024
_SAMPLE = 400


@record("novelty-limits")
@dataclass(frozen=True)
class NoveltyLimits:
    """Two tests of an image. Its novelty is the larger of their results, each as a multiple of its limit.

    The first divides its `raw_novelty` by the root of its class's spread, the usual dissimilarity between
    neighbours there, and finds a new class beside a uniform one. The second takes the distance to the nearest
    prototype alone, and finds an unrelated picture that falls to a varied class.

    ``tested`` counts the held-out images that set the limits. ``sensitivity`` is the share of training images
    that are flagged when their whole class is left out.
    """

    spreads: np.ndarray
    class_limit: float
    distance_limit: float
    tested: int
    sensitivity: float

    @classmethod
    def fit(cls, space: Space, scores: np.ndarray, scores_fade: bool, seed: int = 0) -> "NoveltyLimits":
        """``scores`` are held out. With no image to hold out, the gaps between classes say what is far."""
        if not (tested := testable(space.labels, space.groups)).any():
            nearest = _nearest(space, space.groups)[0]
            return cls(
                np.ones(space.n_classes), 0.0, max(float(np.sqrt(nearest.max())), _LEAST_LIMIT), 0, 0.0
            )

        spreads, held_out = _limits(space, scores, scores_fade)
        class_limit, distance_limit = (held_out * _allowance(space, scores_fade, seed)).tolist()
        limits = cls(spreads, class_limit, distance_limit, int(tested.sum()), 0.0)
        return replace(limits, sensitivity=limits._flagged_without_class(space, scores_fade, seed))

    def __call__(self, nearest: np.ndarray, scores: np.ndarray, scores_fade: bool) -> np.ndarray:
        """The novelty of images with these scores and dissimilarities to their nearest prototypes."""
        distant = np.sqrt(nearest, dtype=float) / self.distance_limit
        if not self.tested:
            return distant
        relative = raw_novelty(nearest / self.spreads[scores.argmax(axis=1)], scores, scores_fade)
        return np.maximum(relative / self.class_limit, distant)

    def conclusive(self, novel: np.ndarray) -> np.ndarray:
        """Whether each verdict has support. That an image is not flagged says little if few new ones are."""
        return (novel | (self.sensitivity >= LEAST_SENSITIVITY)) & (self.tested >= FEWEST_HELD_OUT)

    def _flagged_without_class(self, space: Space, scores_fade: bool, seed: int) -> float:
        """On a sample of the prototypes, with the scores of kernel ridge, which needs no refitting."""
        columns = weighing_sample(space.labels[space.prototypes], seed, _SAMPLE)
        rows = space.prototypes[columns]
        labels = space.labels[rows]
        scores = np.zeros((len(rows), space.n_classes))
        sample = Space.square(space.matrix[np.ix_(rows, columns)], labels, labels)
        scores[:, : sample.n_classes] = KernelRidge().held_out_scores(sample)
        return float(np.mean(self(_nearest(space, space.labels)[0][rows], scores, scores_fade) > 1))


def raw_novelty(nearest: np.ndarray, scores: np.ndarray, scores_fade: bool) -> np.ndarray:
    """√(dissimilarity to the nearest prototype) / top score."""
    return np.sqrt(nearest, dtype=float) / (scores.max(axis=1).clip(0.01, 1) if scores_fade else 1)


def usual_novelty(space: Space, scores: np.ndarray, scores_fade: bool) -> float:
    """The median `raw_novelty` of `testable` images, from held-out scores, or of all if there are none."""
    tested = testable(space.labels, space.groups)
    novelty = raw_novelty(_nearest(space, space.groups)[0], scores, scores_fade and bool(tested.any()))
    return float(np.median(novelty[tested] if tested.any() else novelty))


def _limits(space: Space, scores: np.ndarray, scores_fade: bool) -> tuple[np.ndarray, np.ndarray]:
    """The classes' spreads, and the two limits that held-out images with these ``scores`` set."""
    tested, nearest = testable(space.labels, space.groups), _nearest(space, space.groups)[0]
    spreads, own = _spreads(space, scores.argmax(axis=1))
    relative = raw_novelty(nearest / own, scores, scores_fade)
    return spreads, np.array(list(map(_limit, (relative[tested], np.sqrt(nearest[tested])), FALSE_ALARMS)))


def _allowance(space: Space, scores_fade: bool, seed: int) -> np.ndarray | float:
    """How much the two limits are raised, since a held-out image may have others of its slide in training.

    They move towards the limits that hold when clusters of similar images are held out together, by the share
    of the accuracy that is lost that way. This is measured on a sample of the prototypes, with kernel ridge.
    """
    columns = weighing_sample(space.labels[space.prototypes], seed, _SAMPLE)
    rows = space.prototypes[columns]
    labels, groups = (np.unique(own[rows], return_inverse=True)[1] for own in (space.labels, space.groups))
    matrix = space.matrix[np.ix_(rows, columns)]
    clusters = similarity_groups(matrix, labels, groups)
    if clusters.max() == groups.max() or not testable(labels, clusters).any():
        return 1.0

    def held_out(together: np.ndarray) -> tuple[np.ndarray, float]:
        sample = Space.square(matrix, labels, together)
        scores = KernelRidge().held_out_scores(sample)
        return _limits(sample, scores, scores_fade)[1], held_out_accuracy(scores, labels, together)

    (singly, accuracy), (in_clusters, lower) = held_out(groups), held_out(clusters)
    return np.maximum(in_clusters / singly, 1) ** (1 - lower / accuracy if lower < accuracy else 0)


def _nearest(space: Space, groups: np.ndarray, same_class: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Each image's dissimilarity to the nearest prototype of another group, and that prototype's row."""
    gaps, columns, farthest = [], [], space.matrix.max()
    for start in range(0, len(groups), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        allowed = groups[block, None] != groups[space.prototypes]
        if same_class:
            allowed &= space.labels[block, None] == space.labels[space.prototypes]
        matrix = np.where(allowed, space.matrix[block], np.inf)
        gaps.append(matrix.min(axis=1).clip(max=farthest))
        columns.append(matrix.argmin(axis=1))
    return np.concatenate(gaps), space.prototypes[np.concatenate(columns)]


def _spreads(space: Space, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's spread relative to all classes', and for each image its predicted class's without it.

    A spread is a geometric mean, to which the mean of all classes adds one image's worth.
    """
    gaps, neighbours = _nearest(space, space.groups, same_class=True)
    found = (space.labels[neighbours] == space.labels) & (space.groups[neighbours] != space.groups)
    # Copies are at no distance, which says nothing of how far a class spreads.
    logs = np.log(gaps + 0.01 * gaps[found].mean(dtype=float) + 1e-12)
    logs = (logs - logs[found].mean()) * found

    def totals(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An image takes with it its own gap, and those of the images whose neighbour it is."""
        by_class, own = (
            np.bincount(space.labels, values),
            values + np.bincount(neighbours, values, len(values)),
        )
        return by_class, by_class[predicted] - own * (predicted == space.labels)

    (sums, other_sums), (counts, other_counts) = totals(logs), totals(found)
    return np.exp(sums / (counts + 1)), np.exp(other_sums / (other_counts + 1))


def _limit(held_out: np.ndarray, false_alarms: float) -> float:
    """What that share of new images exceeds, if the largest held-out values fall off as a power law.

    From a few dozen images this varies far less than a quantile. From fewer still, it is raised.
    """
    logs = np.log(np.maximum(held_out, _LEAST_LIMIT), dtype=float)
    start = np.quantile(logs, 1 - _TAIL)
    limit = np.exp(start + (logs[logs >= start] - start).mean() * np.log(_TAIL / false_alarms))
    return float(limit * max(FEWEST_HELD_OUT / len(held_out), 1) ** 0.25)
