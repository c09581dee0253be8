"""Our stages inside a flow of your own: compare three learners on one split of a folder of classes.

    python examples/own_flow.py DATA

The stages are cached, so features and matrices are computed for the first learner and reused for the others.
"""

import sys
from pathlib import Path

# This comes before Prefect, whose telemetry it turns off.
from msmodels.flows import classifier

# isort: split
from prefect import flow

from msmodels import DissimilarityClassifier
from msmodels.reading.settings import LabelReading
from msmodels.tasks.hold_out import hold_out
from msmodels.tasks.ingest import ingest_labelled


@flow
def compare_learners(data: Path) -> dict[str, float]:
    split = hold_out(ingest_labelled(data, LabelReading()).images, share=0.3)
    accuracies = {}
    for learner in ("ridge", "svm", "lda"):
        model = classifier.fit(split.train, DissimilarityClassifier(learner=learner)).model
        predictions = classifier.score(model, split.test).table()
        accuracies[learner] = (predictions["label"] == predictions["predicted"]).mean()
    return accuracies


if __name__ == "__main__":
    for learner, accuracy in compare_learners(Path(sys.argv[1])).items():
        print(f"{learner} {accuracy:.3f}")
