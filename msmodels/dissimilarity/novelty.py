"""How unlike the training images an image is, and whether they are enough to say so."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from msmodels.descriptors.colour import Contrast
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.learned_weights import similarity_groups
from msmodels.dissimilarity.space import Space, testable
from msmodels.model_file.records import record

FALSE_ALARMS = 0.06
"""The share of ordinary images that exceed the limit."""

CLUSTER_ALARMS = 1 / 3
"""The largest share that may exceed it in a new cluster. It sets the limit for tiles of very few slides."""

NEAR_SHARE = 0.2
"""The distance to a class is the mean dissimilarity to this share of its prototypes, the nearest ones.

The nearest alone would set too low a limit, since a training image has others of its slide or sitting nearby.
"""

CONTRAST_MARGIN = 1.0
"""How far outside the prototypes' range the logarithm of the variance of an image's slopes may lie."""

FEWEST_HELD_OUT = 12
"""An ordinary image exceeds all of n held-out ones once in n + 1 times, which is over 8% for fewer."""

LEAST_SENSITIVITY = 1 / 3

_TAIL = 0.3
_PRIOR_IMAGES = 2
_TINY = 1e-12
_BLOCK_ROWS = 1024


@record("class-novelty")
@dataclass(frozen=True)
class ClassNovelty:
    """Judges an image by its distance d to the nearest class: √(d / spread × √(d / distance to the next)).

    The first ratio is high far from all classes, and the second between two. A class's spread is the usual
    distance of its own images, relative to all classes'. ``labels`` has the class of each prototype but the
    altered copies, which would make a new class look like a known one of another size.

    ``tested`` counts the held-out images that set the ``limit``. ``sensitivity`` is the share of training
    images that exceed it when their whole class is left out.
    """

    labels: np.ndarray
    spreads: np.ndarray
    limit: float
    tested: int
    sensitivity: float

    @classmethod
    def fit(cls, space: Space) -> "ClassNovelty":
        """With no image to hold out, the widest gap between classes is the limit."""
        labels, is_own = space.labels[space.prototypes], np.eye(space.n_classes, dtype=bool)[space.labels]
        distances = _held_out_distances(space)
        spreads, without_image = _spreads(distances[is_own], space.labels)
        tested = np.isfinite(distances[is_own])
        held_out = _strangeness(distances[tested], np.where(is_own, without_image[:, None], spreads)[tested])
        others = np.where(is_own, np.inf, distances)
        without_class = _strangeness(others[np.isfinite(others).any(axis=1)], spreads)
        limit = _tail_limit(held_out) if tested.any() else float(without_class.max(initial=_TINY))
        limit = max(limit, _limit_for_clusters(space, spreads))
        sensitivity = np.count_nonzero(without_class > limit) / len(distances)
        return cls(labels, spreads, limit, len(held_out), float(sensitivity))

    def __call__(self, matrix: np.ndarray, scores: np.ndarray, scores_fade: bool) -> np.ndarray:
        """Each image's novelty, as a multiple of the limit, from its dissimilarities to the prototypes."""
        return _strangeness(_class_distances(matrix, self.labels), self.spreads) / self.limit


@record("novelty-limits")
@dataclass(frozen=True)
class NearestNovelty:
    """What some stored models have in place of `ClassNovelty`: two limits on the nearest prototype."""

    spreads: np.ndarray
    class_limit: float
    distance_limit: float
    tested: int
    sensitivity: float

    def __call__(self, matrix: np.ndarray, scores: np.ndarray, scores_fade: bool) -> np.ndarray:
        nearest = matrix.min(axis=1)
        distant = np.sqrt(nearest, dtype=float) / self.distance_limit
        if not self.tested:
            return distant
        relative = raw_novelty(nearest / self.spreads[scores.argmax(axis=1)], scores, scores_fade)
        return np.maximum(relative / self.class_limit, distant)


@record("contrast-range")
@dataclass(frozen=True)
class ContrastRange:
    """The prototypes' lowest and highest contrast.

    Texture descriptors ignore contrast, so to them the noise of an empty field is one more fine texture.
    """

    low: float
    high: float

    @classmethod
    def of(cls, prototypes: Features) -> "ContrastRange | None":
        if Contrast() not in prototypes.descriptors:
            return None
        contrasts = _contrasts(prototypes)
        return cls(float(contrasts.min()), float(contrasts.max()))

    def __call__(self, queries: Features) -> np.ndarray:
        """How far each image lies outside the range, as a multiple of the margin."""
        contrasts = _contrasts(queries)
        return np.maximum(self.low - contrasts, contrasts - self.high) / CONTRAST_MARGIN


def raw_novelty(nearest: np.ndarray, scores: np.ndarray, scores_fade: bool) -> np.ndarray:
    """√(dissimilarity to the nearest prototype) / top score, by which one image's shifts are compared."""
    return np.sqrt(nearest, dtype=float) / (scores.max(axis=1).clip(0.01, 1) if scores_fade else 1)


def usual_novelty(space: Space, scores: np.ndarray, scores_fade: bool) -> float:
    """The median `raw_novelty` of `testable` images, from held-out scores, or of all if there are none."""
    space, scores = space.originals, scores[: space.n_originals]
    tested = testable(space.labels, space.groups)
    nearest = np.concatenate([block.min(axis=1) for block in _held_out_rows(space)])
    novelty = raw_novelty(nearest.clip(max=space.matrix.max()), scores, scores_fade and bool(tested.any()))
    return float(np.median(novelty[tested] if tested.any() else novelty))


def _held_out_rows(space: Space) -> Iterator[np.ndarray]:
    """The matrix in blocks of rows, with each image infinitely far from the prototypes of its own group."""
    for start in range(0, len(space.groups), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        yield np.where(
            space.groups[block, None] == space.groups[space.prototypes], np.inf, space.matrix[block]
        )


def _held_out_distances(space: Space) -> np.ndarray:
    labels = space.labels[space.prototypes]
    return np.concatenate([_class_distances(block, labels) for block in _held_out_rows(space)])


def _class_distances(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(images, prototypes) to (images, classes). Only finite entries count, where a class has any."""
    sizes = np.bincount(labels)
    distances = np.empty((len(matrix), len(sizes)))
    for size in np.unique(sizes).tolist():
        classes, count = np.flatnonzero(sizes == size), math.ceil(size * NEAR_SHARE)
        columns = np.nonzero(labels == classes[:, None])[1].reshape(-1, size)
        near = np.partition(matrix.take(columns, axis=1), count - 1)[..., :count]
        finite = np.isfinite(near)
        means = near.sum(axis=-1, dtype=float, where=finite) / finite.sum(axis=-1).clip(1)
        distances[:, classes] = np.where(finite.any(axis=-1), means + _TINY, np.inf)
    return distances


def _strangeness(distances: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The formula of `ClassNovelty`. With one class in reach, the second ratio is 1."""
    nearest, following = np.partition(distances, 1)[:, :2].T
    spread = np.broadcast_to(spreads, distances.shape)[np.arange(len(distances)), distances.argmin(axis=1)]
    return np.sqrt(nearest / spread * np.sqrt(np.where(np.isfinite(following), nearest / following, 1)))


def _spreads(own: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's spread, and for each image its class's without it, from distances to their ``own`` class.

    A spread is a geometric mean, to which the mean of all classes adds a few images' worth.
    """
    if not (found := np.isfinite(own)).any():
        return np.ones(labels.max() + 1), np.ones(len(labels))
    # Copies are at no distance, which says nothing of how far a class spreads.
    logs = np.log(own + 0.01 * own[found].mean())
    logs = np.where(found, logs - logs[found].mean(), 0)
    sums, counts = np.bincount(labels, logs), np.bincount(labels, found) + _PRIOR_IMAGES
    # An image counts twice: in its own distance, and in those of its neighbours.
    return np.exp(sums / counts), np.exp((sums[labels] - 2 * logs) / np.maximum(counts[labels] - 2, 2))


def _tail_limit(held_out: np.ndarray) -> float:
    """What `FALSE_ALARMS` of new images exceed, if the largest held-out values fall off as a power law.

    From a few dozen images this varies far less than a quantile. From fewer still, it is raised.
    """
    logs = np.log(held_out)
    start = np.quantile(logs, 1 - _TAIL)
    limit = np.exp(start + (logs[logs >= start] - start).mean() * np.log(_TAIL / FALSE_ALARMS))
    return float(limit * max(FEWEST_HELD_OUT / len(held_out), 1) ** 0.25)


def _limit_for_clusters(space: Space, spreads: np.ndarray) -> float:
    """What `CLUSTER_ALARMS` of the prototypes exceed when clusters of similar ones are held out together."""
    matrix, labels = space.matrix[space.prototypes], space.labels[space.prototypes]
    clusters = similarity_groups(matrix, labels, space.groups[space.prototypes])
    if not (tested := testable(labels, clusters)).any():
        return 0.0
    distances = _held_out_distances(Space.square(matrix, labels, clusters))[tested]
    return float(np.quantile(_strangeness(distances, spreads), 1 - CLUSTER_ALARMS))


def _contrasts(features: Features) -> np.ndarray:
    return features.only((Contrast(),)).vectors[0][:, 0, -1]
