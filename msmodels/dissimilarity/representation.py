"""The representation set: a bounded number of prototypes, to which every image is compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.weighing import equal_quotas
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_imap

BLOCK_ROWS = 1024

_CANDIDATES_PER_PROTOTYPE = 3


@record("representation-set")
@dataclass(frozen=True)
class RepresentationSet:
    """The prototypes' rows among the training images, their features, and how their matrices combine."""

    rows: np.ndarray
    features: Features
    combination: Combination

    @serial_blas()
    def dissimilarities(self, queries: Features, shift: int = 0, n_jobs: int | None = None) -> np.ndarray:
        """The combined matrix (queries, prototypes), of which only a few sources are in memory at a time."""
        queries = queries.only(self.features.descriptors)
        combined = np.empty((len(queries), len(self.rows)), np.float32)
        for start in range(0, len(queries), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            combined[block] = self.combination.of(self._matrices(queries[block], shift, n_jobs))
        return combined

    def _matrices(
        self, queries: Features, shift: int, n_jobs: int | None
    ) -> Iterator[tuple[int, np.ndarray]]:
        def matrix(source: int) -> tuple[int, np.ndarray]:
            return source, queries.matrix(source, self.features, shift)

        return thread_imap(matrix, self.combination.used, n_jobs)


def select_prototypes(
    features_of: Callable[[np.ndarray], Features],
    labels: np.ndarray,
    combination: Combination,
    limit: int,
    seed: int = 0,
    n_jobs: int | None = None,
) -> RepresentationSet:
    """Every image, or if there are more than ``limit``, an equal number from each class that spans it.

    ``features_of`` gives the features of ascending rows, and is asked for a bounded number of them.
    """
    sizes, random = np.bincount(labels), np.random.default_rng(seed)
    quotas = equal_quotas(sizes, limit)
    drawn = [
        random.permutation(np.flatnonzero(labels == label))[: _CANDIDATES_PER_PROTOTYPE * quota]
        for label, quota in enumerate(quotas)
    ]
    rows = np.sort(np.concatenate(drawn))
    features, combination = _without_idle_descriptors(features_of(rows), combination)
    kept = np.ones(len(rows), bool)
    for label in np.flatnonzero(quotas < sizes):
        members = np.flatnonzero(labels[rows] == label)
        candidates = RepresentationSet(members, features[members], combination)
        matrix = candidates.dissimilarities(candidates.features, n_jobs=n_jobs)
        kept[members] = _spread_out(matrix, quotas[label], random)
    return RepresentationSet(rows[kept], features[kept], combination)


def _without_idle_descriptors(features: Features, combination: Combination) -> tuple[Features, Combination]:
    """A descriptor with no weight need be neither stored nor computed."""
    families = features.sources.families
    busy = np.unique(families[combination.used])
    kept = np.isin(families, busy)
    return (
        features.only(tuple(features.descriptors[family] for family in busy)),
        Combination(combination.rule, combination.weights[kept], combination.maxima[kept]),
    )


def _spread_out(matrix: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Which rows to keep: the medoid, then each drawn in proportion to its dissimilarity from those kept.

    As in seeding k-means, this covers every mode of a class without chasing its outliers.
    """
    kept, nearest = np.zeros(len(matrix), bool), np.full(len(matrix), np.inf)
    row = matrix.sum(axis=1).argmin()
    for _ in range(count):
        kept[row] = True
        np.minimum(nearest, matrix[row], out=nearest)
        row = np.where(kept, -1, nearest / random.exponential(size=len(matrix))).argmax()
    return kept
