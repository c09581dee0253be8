"""The stage that learns in the combined space, and writes the model."""

import numpy as np
from sklearn.base import clone

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.space import Space
from msmodels.dissimilarity.weighing import Weighing
from msmodels.tasks.classifier.combine import joined
from msmodels.tasks.classifier.describe import Described
from msmodels.tasks.runtime.store import Ref, put_file
from msmodels.tasks.runtime.task import task


@task("fit")
def fit_classifier(
    blocks: list[Ref],
    described: Described,
    weighing: Weighing,
    prototypes: Ref,
    classifier: DissimilarityClassifier,
) -> Ref:
    """Fit and calibrate the learner of an unfitted ``classifier``."""
    images, representation = described.images, prototypes.value()
    matrix = joined(blocks, (len(images), len(representation.rows)))
    space = Space(matrix, described.labels, described.groups, representation.rows)
    shapes = list(zip(images.table["height"], images.table["width"], strict=True))
    classes = np.array(sorted(set(images.table["label"])))
    model = clone(classifier).fit_space(
        space,
        classes,
        shapes,
        images.input_spec(classifier.labelled),
        images.normalization,
        weighing,
        representation,
        images.as_seen(),
    )
    return put_file(".msm", model.save)
