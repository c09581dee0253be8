"""The order of the steps that train a classifier, for both its ``fit`` and the flow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.augmentation import descriptors_of_copies
from msmodels.dissimilarity.representation import BLOCK_ROWS
from msmodels.dissimilarity.training import steps
from msmodels.dissimilarity.training.steps import Described, Matrices, Weights
from msmodels.dissimilarity.weighing import chosen_learner
from msmodels.evaluation.splits import seed_of
from msmodels.imaging.classes import check_classes
from msmodels.imaging.image_set import BATCH_PIXELS, ImageSet
from msmodels.imaging.steps import normalize
from msmodels.runner import Lazy, Runner

if TYPE_CHECKING:
    from msmodels.dissimilarity.classifier import DissimilarityClassifier

# A multiple of the rows that are computed at once, so that every runner rounds alike.
TASK_ROWS = 16 * BLOCK_ROWS


@dataclass(frozen=True)
class Training:
    """A fitted classifier, with what the steps before it found."""

    model: Lazy[DissimilarityClassifier]
    described: Described
    matrices: Matrices
    weights: Weights


def train(classifier: DissimilarityClassifier, images: ImageSet, run: Runner) -> Training:
    """Fit the classifier to labelled images."""
    classifier.check_settings()
    check_classes(images.classes[images.labels].tolist())
    classifier.positive_number(images.classes)  # A wrong name is refused before the work starts.
    seed, learner = seed_of(classifier.random_state), chosen_learner(classifier.learner)

    described = describe(run(normalize, images), classifier.all_descriptors(), run)
    matrices = run(steps.compare, described, seed)
    weights = run(steps.weigh_scales, matrices, described, learner, seed, classifier.orientation == "auto")
    combination = weights.weighing.combination(classifier.rule)
    prototypes = run(steps.choose_prototypes, described, combination, classifier.max_prototypes, seed)
    blocks = run.map(steps.combine, run.blocks(range(len(images)), TASK_ROWS), described, prototypes)
    of_copies = descriptors_of_copies(images, described.descriptors, classifier.max_prototypes)
    copies = describe(described.images, of_copies, run) if of_copies else None
    model = run(
        steps.fit_classifier, classifier, blocks, described, weights.weighing, prototypes, copies, seed
    )
    return Training(model, described, matrices, weights)


def describe(images: ImageSet, descriptors: tuple[Descriptor, ...], run: Runner) -> Described:
    """The features of normalised images."""
    batches = run.batches(images, BATCH_PIXELS)
    ends = np.cumsum([len(batch) for batch in batches]).tolist()
    return Described(
        images, descriptors, tuple(run.map(steps.describe_batch, batches, descriptors)), tuple(ends)
    )
