"""The task that applies a classifier to held-out images."""

import numpy as np
import pandas as pd

from msmodels.data_contracts.dissimilarities import PREDICTIONS
from msmodels.dissimilarity.assessment import Assessment
from msmodels.dissimilarity.training.steps import Described
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task


@task("predict")
def classify(block: range, described: Described, model: Ref) -> Ref:
    """The `predictions_table` of some images."""
    classifier, rows = model.shared_value(), np.array(block)
    assessment = classifier.assess_features(described.features(rows))
    return put_table(predictions_table(described.images.table.iloc[rows], assessment, classifier.classes_))


def predictions_table(images: pd.DataFrame, assessment: Assessment, classes: np.ndarray) -> pd.DataFrame:
    """A row for each row of a manifest, which ends in a column ``p(CLASS)`` for each class."""
    probabilities, names = assessment.probabilities, classes.astype(str)
    predicted = assessment.labels.astype(str)
    table = pd.DataFrame(
        {
            "image": images["name"].to_numpy(str),
            "label": images["label"].to_numpy(str),
            "predicted": predicted,
            "confidence": probabilities[predicted[:, None] == names],
            "novelty": assessment.novelty,
            "novel": assessment.novel,
            "shift": assessment.shifts,
        }
    )
    PREDICTIONS.check(table.assign(lowest=probabilities.min(axis=1), total=probabilities.sum(axis=1)))
    return table.join(pd.DataFrame(probabilities, columns=[f"p({name})" for name in names]))
