"""How each descriptor, distance and learner of the classifier scales."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.classification_data import load
from benchmarks.harness import Rows, growth, table
from msmodels.descriptors.catalogue import CATALOGUE
from msmodels.dissimilarity.features import Features, describe
from msmodels.dissimilarity.representation import select_prototypes
from msmodels.dissimilarity.space import Space
from msmodels.dissimilarity.weighing import LEARNERS, weigh
from msmodels.imaging.normalization import Normalization
from msmodels.threads import serial_blas

Step = tuple[str, Any, Any, Any]


@table("scaling-steps")
def steps(data: Path) -> Rows:
    """Each of the classifier's steps at ten times the size, and with a second core.

    Descriptors see colon tiles, and the last three also serve the distances that belong to them. The later
    steps have the default descriptors of digits. The weights and the SVM compare all pairs of images, so they
    may grow a hundredfold, and are limited to 800 and 10,000 images.
    """
    for name, *step in (*_descriptors(data), *_learning(data)):
        yield {"Step": name, **growth(*step)}


def _described(choice: str, normalization: Normalization, images: list[np.ndarray], n_jobs: int) -> Features:
    return describe(images, CATALOGUE[choice], normalization, n_jobs)


def _descriptors(data: Path) -> Iterator[Step]:
    images = load(data, "colon/train").images
    normalization = Normalization.fit(images)
    counts = {
        "texture": 75,
        "layout": 750,
        "outline": 150,
        "colour": 150,
        "laplacian": 30,
        "pixels": 150,
        "leung-malik": 30,
        "contour-strings": 75,
    }
    distances = {
        "pixels": ("Euclidean", 750),
        "leung-malik": ("L1", 300),
        "contour-strings": ("Cyclic edit", 6),
    }
    for choice, count in counts.items():
        many = (images * 10)[: 10 * count]
        yield f"`{choice}`, {count} images", partial(_described, choice, normalization), many[:count], many
    for choice, (distance, count) in distances.items():
        known = _described(choice, normalization, images[:128], 2)
        queries = known[np.arange(10 * count) % len(known)]
        compare = partial(lambda known, queries, n_jobs: queries.stack(known, n_jobs), known)
        yield f"{distance} matrices, {count} × 128", compare, queries[:count], queries


def _learning(data: Path) -> Iterator[Step]:
    digits = load(data, "mnist")[:10_000]
    labels, rows, ridge = digits.labels.astype(int), np.arange(10_000), LEARNERS["ridge"]
    features_of = partial(_described, "default", Normalization.fit(digits.images))
    yield "`default`, 1,000 digits", features_of, digits.images[:1000], digits.images
    features = features_of(digits.images, 2)
    stack = features[:800].stack(features[:800])

    def weights(count: int, n_jobs: int) -> Any:
        return weigh(stack[:count, :count], labels[:count], rows[:count], features.sources, ridge, 0, n_jobs)

    yield "Weights, 80 digits", weights, 80, 800
    combination = weights(800, 2).combination("auto")
    prototypes = select_prototypes(features.__getitem__, labels[:999], combination, 999)

    def combined(count: int, n_jobs: int) -> np.ndarray:
        return prototypes.dissimilarities(features[:count], n_jobs=n_jobs)

    yield "Combining, 1,000 × 999", combined, 1000, 10_000
    matrix = combined(10_000, 2)

    @serial_blas()
    def fitted(name: str, count: int, n_jobs: int) -> Any:
        columns = 299 if name == "svm" else 999
        space = Space(matrix[:count, :columns], labels[:count], rows[:count], rows[:columns])
        return LEARNERS[name].fit_and_score(space, 0, n_jobs)

    for name, count in (("ridge", 1000), ("lda", 1000), ("svm", 300)):
        yield f"`{name}` with held-out scores, {count:,} digits", partial(fitted, name), count, 10 * count
