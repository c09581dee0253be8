"""The steps that train a classifier, and what they hand each other. `pipeline` gives their order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.augmentation import augment
from msmodels.dissimilarity.decision import Decision
from msmodels.dissimilarity.features import Features, Sources, describe
from msmodels.dissimilarity.orientation import sources_to_use
from msmodels.dissimilarity.representation import RepresentationSet, select_prototypes
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.shifting import widened_for_shift
from msmodels.dissimilarity.space import Learner, Space
from msmodels.dissimilarity.weighing import Weighing, chosen_learner, weigh, weighing_sample, weights_table
from msmodels.imaging.image_set import ImageSet
from msmodels.model_file.records import record
from msmodels.progress import counted
from msmodels.runner import InMemory, Lazy

if TYPE_CHECKING:
    from msmodels.dissimilarity.classifier import DissimilarityClassifier


@record("described")
@dataclass(frozen=True)
class Described:
    """Normalised images with their features, in batches that end at the rows ``ends``."""

    images: ImageSet
    descriptors: tuple[Descriptor, ...]
    batches: tuple[Lazy[Features], ...]
    ends: tuple[int, ...]

    @property
    def sources(self) -> Sources:
        return Sources.of(self.descriptors)

    def features(self, rows: np.ndarray | range) -> Features:
        """The features of ascending rows, reading only the batches that hold them."""
        starts, parts = (0, *self.ends), []
        holders = np.searchsorted(self.ends, rows, side="right")
        for number in np.unique(holders):
            batch, own = self.batches[number].load(), np.compress(holders == number, rows) - starts[number]
            parts.append(batch if len(own) == len(batch) else batch[own])
        return parts[0] if len(parts) == 1 else Features.join(parts)


@record("matrices")
@dataclass(frozen=True)
class Matrices:
    """Square matrices among the images at ``rows``, as a ``stack`` of (images, images, matrices)."""

    rows: np.ndarray
    stack: Lazy[np.ndarray]


@record("weights")
@dataclass(frozen=True)
class Weights:
    """The weighing of some `Matrices`, and its `weights_table`."""

    weighing: Weighing
    table: Lazy[pd.DataFrame]


def describe_batch(
    images: ImageSet, descriptors: tuple[Descriptor, ...], n_jobs: int | None = None
) -> Lazy[Features]:
    """Give each image a vector for each descriptor and scale."""
    assert images.normalization is not None, "the images are normalised first"
    return InMemory(describe(counted(images.images, "image"), descriptors, images.normalization, n_jobs))


def compare(described: Described, seed: int, n_jobs: int | None = None) -> Matrices:
    """Compare a bounded sample of the images with each other, at every scale of every descriptor."""
    rows = weighing_sample(described.images.labels, seed)
    features = described.features(rows)
    return Matrices(rows, InMemory(features.stack(features, n_jobs)))


def weigh_scales(
    matrices: Matrices,
    described: Described,
    learner: Learner,
    seed: int,
    prefer_undirected: bool = False,
    n_jobs: int | None = None,
) -> Weights:
    """Cross-validate every matrix alone and every rule, so that a change of rule reuses all of it."""
    labels, groups = described.images.labels[matrices.rows], described.images.groups[matrices.rows]
    choose = partial(sources_to_use, described.descriptors) if prefer_undirected else None
    pretrained = np.array([one.pretrained for one in described.descriptors])[described.sources.families]
    stack = matrices.stack.load()
    weighing = weigh(stack, labels, groups, described.sources, learner, seed, n_jobs, choose, pretrained)
    return Weights(weighing, InMemory(weights_table(weighing, stack)))


def choose_prototypes(
    described: Described, combination: Combination, limit: int, seed: int, n_jobs: int | None = None
) -> Lazy[RepresentationSet]:
    """Choose at most ``limit`` images for all the others to be compared with."""
    labels = described.images.labels
    return InMemory(select_prototypes(described.features, labels, combination, limit, seed, n_jobs))


def combine(
    rows: range, described: Described, prototypes: Lazy[RepresentationSet], n_jobs: int | None = None
) -> Lazy[np.ndarray]:
    """The combined dissimilarities of some images to the prototypes."""
    return InMemory(prototypes.load().dissimilarities(described.features(rows), n_jobs=n_jobs))


def fit_classifier(
    classifier: DissimilarityClassifier,
    blocks: Sequence[Lazy[np.ndarray]],
    described: Described,
    weighing: Weighing,
    prototypes: Lazy[RepresentationSet],
    copies: Described | None,
    seed: int,
    n_jobs: int | None = None,
) -> Lazy[DissimilarityClassifier]:
    """Fit and calibrate the learner in the combined space, and set the classifier's learned attributes."""
    images, representation = described.images, prototypes.load()
    assert images.normalization is not None, "the images are normalised first"
    matrix = _joined(blocks, (len(images), len(representation.rows)))
    space = Space(matrix, images.labels, images.groups, representation.rows)
    learner = chosen_learner(classifier.learner)
    if copies is not None:
        features = copies.features(representation.rows)
        space, representation = augment(space, representation, features, learner, seed, n_jobs)
    classifier.decision_ = Decision.fit(
        space,
        representation,
        learner,
        classifier.class_weight == "balanced",
        classifier.positive_number(images.classes),
        classifier.miss_rate,
        seed,
        n_jobs,
    )
    spec = images.input_spec("image" if classifier.tile is None else "tiles")
    classifier.input_ = widened_for_shift(spec, classifier.shift)
    classifier.classes_, classifier.trained_on_ = images.classes, images.as_seen(n_jobs)
    classifier.normalization_ = images.normalization
    classifier.weighing_, classifier.prototypes_ = weighing, representation
    classifier.image_shape_ = _commonest_shape(images)
    classifier.tile_shape_ = None if classifier.tile is None else classifier.image_shape_
    return InMemory(classifier)


def _joined(blocks: Sequence[Lazy[np.ndarray]], shape: tuple[int, int]) -> np.ndarray:
    """The blocks one below another, of which only one at a time is loaded."""
    if len(blocks) == 1:
        return blocks[0].load()
    matrix, start = np.empty(shape, np.float32), 0
    for rows in (block.load() for block in blocks):
        matrix[start : start + len(rows)] = rows
        start += len(rows)
    return matrix


def _commonest_shape(images: ImageSet) -> tuple[int, int]:
    shapes = zip(images.table["height"].tolist(), images.table["width"].tolist(), strict=True)
    return Counter(shapes).most_common(1)[0][0]
