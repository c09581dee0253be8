"""The representation set: a bounded number of prototypes, to which every image is compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from msmodels.batches import batched
from msmodels.descriptors.colour import Contrast
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.weighing import equal_quotas
from msmodels.distances.precision import in_single
from msmodels.distances.vectors import SquaredEuclidean
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_imap

BLOCK_ROWS = 256

_CANDIDATES_PER_PROTOTYPE = 3
_CANDIDATES_AT_ONCE = 64


@record("representation-set")
@dataclass(frozen=True)
class RepresentationSet:
    """The prototypes' rows among the training images, their features, and how their matrices combine.

    Any altered copies come last, and repeat the rows of their originals.
    """

    rows: np.ndarray
    features: Features
    combination: Combination

    @cached_property
    def n_originals(self) -> int:
        return len(np.unique(self.rows))

    def recombined(self, combination: Combination) -> "RepresentationSet":
        """The same prototypes under another combination. It is kept, with the vectors that it has joined."""
        for known in self._recombined:
            if known.combination is combination:
                return known
        self._recombined.append(new := replace(self, combination=combination))
        return new

    @cached_property
    def _recombined(self) -> list["RepresentationSet"]:
        return []

    @serial_blas()
    def dissimilarities(self, queries: Features, shift: int = 0, n_jobs: int | None = None) -> np.ndarray:
        """The combined matrix (queries, prototypes), computed a block of rows at a time."""
        queries, fused = queries.like(self.features), self._fused

        def block(start: int) -> np.ndarray:
            part = queries[start : start + BLOCK_ROWS]
            if fused:
                return fused(self._joined(part, shift))
            return self.combination.of(
                (i, part.matrix(i, self.features, shift)) for i in self.combination.used
            )

        combined = np.empty((len(queries), len(self.rows)), np.float32)
        starts = range(0, len(queries), BLOCK_ROWS)
        for start, rows in zip(starts, thread_imap(block, starts, n_jobs), strict=True):
            combined[start : start + BLOCK_ROWS] = rows
        return combined

    @cached_property
    def _fused(self) -> SquaredEuclidean | None:
        """A weighted sum of squared Euclidean distances is one such distance, between the joined vectors."""
        plain = all(type(one).distance is Descriptor.distance for one in self.features.descriptors)
        return (
            SquaredEuclidean(self._joined(self.features)) if plain and self.combination.rule != "f" else None
        )

    def _joined(self, features: Features, shift: int = 0) -> np.ndarray:
        factors = np.sqrt(self.combination.weights / self.combination.maxima).astype(np.float32)
        used, families = self.combination.used, self.features.sources.families
        by_family = np.split(used, 1 + np.flatnonzero(np.diff(families[used])))
        ends = np.cumsum([len(own) * features.vectors[families[own[0]]].shape[2] for own in by_family])
        joined = np.empty((len(features), ends[-1]), np.float32)
        for sources, columns in zip(by_family, np.hsplit(joined, ends[:-1]), strict=True):
            part = in_single(features.at(sources, shift))
            np.multiply(part, factors[sources, None], out=columns.reshape(part.shape))
        return joined


def select_prototypes(
    features_of: Callable[[np.ndarray], Features],
    labels: np.ndarray,
    combination: Combination,
    limit: int,
    seed: int = 0,
    n_jobs: int | None = None,
) -> RepresentationSet:
    """Every image, or if there are more than ``limit``, an equal number from each class, spread over it.

    ``features_of`` gives the features of ascending rows, and is asked for a bounded number of them.
    """
    sizes, random = np.bincount(labels), np.random.default_rng(seed)
    quotas = equal_quotas(sizes, limit)
    drawn = [
        random.permutation(np.flatnonzero(labels == label))[: _CANDIDATES_PER_PROTOTYPE * quota]
        for label, quota in enumerate(quotas)
    ]
    rows = np.sort(np.concatenate(drawn))
    features, combination = _without_unused_descriptors(features_of(rows), combination)
    kept = np.ones(len(rows), bool)

    def compared(classes: list[int]) -> list[np.ndarray]:
        """Each class's own square matrix. Small classes share one product."""
        members = np.flatnonzero(np.isin(labels[rows], classes))
        candidates = RepresentationSet(members, features[members], combination)
        matrix = candidates.dissimilarities(candidates.features, n_jobs=n_jobs)
        return [matrix[np.ix_(own, own)] for own in np.equal.outer(classes, labels[rows[members]])]

    over_quota = np.flatnonzero(quotas < sizes).tolist()
    batches = batched(over_quota, lambda label: len(drawn[label]) / _CANDIDATES_AT_ONCE)
    with serial_blas():
        matrices = chain.from_iterable(thread_imap(compared, batches, n_jobs))
        for label, matrix in zip(over_quota, matrices, strict=True):
            kept[labels[rows] == label] = _spread_out(matrix, quotas[label], random)
    return RepresentationSet(rows[kept], features[kept], combination)


def _without_unused_descriptors(features: Features, combination: Combination) -> tuple[Features, Combination]:
    """A descriptor with no weight need be neither stored nor computed. Novelty has a use for contrast."""
    families, contrast = features.sources.families, [one == Contrast() for one in features.descriptors]
    used = np.union1d(families[combination.used], np.flatnonzero(contrast))
    kept = np.isin(families, used)
    return (
        features.only(tuple(features.descriptors[family] for family in used)),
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
