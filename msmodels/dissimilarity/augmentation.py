"""Cropped and resized copies of a few training images, as further prototypes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msmodels.descriptors.augmented import COPIES, Augmented
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.representation import RepresentationSet
from msmodels.dissimilarity.space import Learner, Space, testable
from msmodels.imaging.image_set import ImageSet
from msmodels.threads import serial_blas

MOST_IMAGES = 400
LEAST_SIDE = 32


def descriptors_of_copies(
    images: ImageSet, descriptors: Sequence[Descriptor], max_prototypes: int
) -> tuple[Augmented, ...]:
    """What to compute of the copies: nothing, unless the images are few and large enough to crop."""
    few = len(images) <= min(MOST_IMAGES, max_prototypes // (1 + COPIES))
    if not few or min(map(min, images.grids)) < LEAST_SIDE:
        return ()
    return tuple(Augmented(one) for one in descriptors if one.pooled)


@serial_blas()
def augment(
    space: Space,
    prototypes: RepresentationSet,
    copies: Features,
    learner: Learner,
    seed: int = 0,
    n_jobs: int | None = None,
) -> tuple[Space, RepresentationSet]:
    """A square space and its prototypes with the copies added, or without them if they clearly do harm.

    They do where size tells the classes apart, or where a crop loses what decides the class. A copy is held
    out with its original.
    """
    features = _with_copies(prototypes.features, copies)
    wider = replace(prototypes, rows=np.tile(prototypes.rows, 1 + COPIES), features=features)
    matrix, rows = wider.dissimilarities(features, n_jobs=n_jobs), wider.rows
    augmented = Space(matrix, space.labels[rows], space.groups[rows], np.arange(len(rows)), len(space.labels))

    def right(one: Space) -> np.ndarray:
        return learner.held_out_scores(one, seed)[: len(space.labels)].argmax(axis=1) == space.labels

    gains = (right(augmented).astype(float) - right(space)) * testable(space.labels, space.groups)
    standard_error = np.linalg.norm(np.bincount(space.groups, gains))
    return (space, prototypes) if gains.sum() < -standard_error else (augmented, wider)


def _with_copies(originals: Features, copies: Features) -> Features:
    """The originals, then each kind of copy. A copy keeps its original's vectors of the other descriptors."""
    altered = dict(zip(copies.descriptors, copies.vectors, strict=True))
    vectors = [
        np.concatenate(
            [own, *(np.split(altered[Augmented(one)], COPIES, -1) if one.pooled else [own] * COPIES)]
        )
        for one, own in zip(originals.descriptors, originals.vectors, strict=True)
    ]
    return Features(originals.descriptors, tuple(vectors))
