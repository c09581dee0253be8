"""The task that puts a classifier's score in context. Nothing that it finds feeds back into the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.dissimilarity.diagnosis import learning_curve, method_accuracies, plane_map
from msmodels.dissimilarity.representation import RepresentationSet
from msmodels.dissimilarity.training.steps import Described, Matrices
from msmodels.dissimilarity.weighing import chosen_learner
from msmodels.model_file.records import record
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task

MOST_TEST_IMAGES = 2000
MOST_MISTAKES = 40
NEIGHBOURS = 3


@record("explanation")
@dataclass(frozen=True)
class Explanation:
    """Accuracies from ``n_train`` training and ``n_test`` held-out images, and two tables.

    ``curve`` holds (training images, repeat, accuracy). ``places`` is the 2-D map. ``neighbours`` holds, for
    each of the most confident mistakes, its row among the held-out images, the rows of its nearest training
    images, and that of the nearest of its true class (-1 if there is none).
    """

    n_train: int
    n_test: int
    methods: dict[str, float]
    curve: list[tuple[int, int, float]]
    places: Ref
    neighbours: list[tuple[int, list[int], int]]


@task("evaluate")
def explain(
    model: Ref, train: Described, matrices: Matrices, test: Described, predictions: Ref
) -> Explanation:
    """Score the rules, single scales and smaller training sets, map the space, and trace the mistakes."""
    classifier = model.value()
    learner, weighing = chosen_learner(classifier.learner), classifier.weighing_
    # Images are in order of digest, so the first are a random sample.
    rows = np.arange(min(len(test.images), MOST_TEST_IMAGES))
    labels, truth = train.images.column("label")[matrices.rows], test.images.column("label")[rows]
    known, unseen = matrices.stack.load(), test.features(rows).stack(train.features(matrices.rows))
    methods = method_accuracies(learner, weighing, known, labels, unseen, truth)

    known, unseen = map(weighing.combination(classifier.rule), (known, unseen))
    places = pd.DataFrame(plane_map(known, unseen), columns=["x", "y"]).assign(
        image=[*train.images.column("name")[matrices.rows], *test.images.column("name")[rows]],
        label=[*labels, *truth],
        split=["train"] * len(labels) + ["test"] * len(truth),
    )
    curve = list(learning_curve(learner, known, labels, unseen, truth))
    neighbours = _neighbours(classifier.prototypes_, train.images.column("label"), test, predictions.table())
    return Explanation(len(labels), len(truth), methods, curve, put_table(places), neighbours)


def worst_mistakes(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions[predictions["label"] != predictions["predicted"]].nlargest(MOST_MISTAKES, "confidence")


def _neighbours(
    prototypes: RepresentationSet, labels: np.ndarray, test: Described, predictions: pd.DataFrame
) -> list[tuple[int, list[int], int]]:
    mistakes, found = worst_mistakes(predictions), {}
    for shift, alike in mistakes.sort_index().groupby("shift"):
        matrix = prototypes.dissimilarities(test.features(alike.index.to_numpy()), shift)
        rankings = prototypes.rows[matrix[:, : prototypes.n_originals].argsort()]
        for (row, label), ranked in zip(alike["label"].items(), rankings, strict=True):
            own = ranked[labels[ranked] == label]
            found[row] = (row, ranked[:NEIGHBOURS].tolist(), int(own[0]) if len(own) else -1)
    return [found[row] for row in mistakes.index]
