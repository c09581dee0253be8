"""Train an image classifier, score it on held-out images, and report."""

from dataclasses import replace

import pandas as pd

from msmodels.dissimilarity.calibration import images_needed
from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.shifting import widened_for_shift
from msmodels.dissimilarity.training import pipeline as training
from msmodels.dissimilarity.training.steps import Described
from msmodels.errors import InputError
from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.reading.labels import list_labelled
from msmodels.reading.labels.spellings import spelled_like
from msmodels.tasks.classifier.classify import classify
from msmodels.tasks.classifier.explain import explain
from msmodels.tasks.classifier.training import AS_TASKS
from msmodels.tasks.hold_out import Split, has_few_groups, hold_out, hold_out_each, keep_apart
from msmodels.tasks.ingest import ingest_labelled, ingest_listed
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.reports.classifier.training import ClassifierEvaluation, Fit, report
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task_log import expect
from msmodels.tasks.stored_images import StoredImages

# What `fit` and `score` usually call. It serves only to show progress.
FIT_TASKS = ["normalize", "features", "features", "matrices", "weights", "prototypes", "combine", "fit"]
SCORE_TASKS = ["features", "predict"]


@pipeline("train-classifier")
def train_classifier(settings: ClassifierSettings) -> RunSummary:
    """Train an image classifier, score it on held-out images, and report."""
    return train(settings, classifier_from(settings))


def train(settings: ClassifierSettings, classifier: DissimilarityClassifier) -> RunSummary:
    """The flow's body, for any unfitted classifier, such as one with descriptors of your own."""
    expect(["ingest"] * (2 if settings.test else 1) + FIT_TASKS * 2 + ["report"])
    inputs = [ingest_labelled(settings.data, settings.reading)]
    images = inputs[0].images
    if settings.test:
        expected = widened_for_shift(images.input_spec(), classifier.shift)
        entries = spelled_like(list_labelled(settings.test, settings.reading), images.table["label"])
        inputs.append(ingest_listed(entries, settings.reading, "test", expected=expected))
        splits = [keep_apart(images, inputs[1].images)]
    else:
        splits = _set_aside(images, settings.holdout, settings.seed)
        _check_positives_left(images, splits, classifier)
    turns = sum(split.test is not None for split in splits)
    expect([*FIT_TASKS, *SCORE_TASKS, "evaluate"] * turns + FIT_TASKS * (not settings.test) + ["report"])
    evaluations = [try_on(fit(split.train, classifier), split.test) for split in splits if split.test]
    final = evaluations[0].fit if settings.test else fit(images, classifier)
    return report(final, splits, evaluations, inputs, settings.output, settings.as_json())


def fit(images: StoredImages, classifier: DissimilarityClassifier) -> Fit:
    """`DissimilarityClassifier.fit`, with a task for each step."""
    return Fit(**vars(training.train(classifier, images, AS_TASKS)))


def try_on(fitted: Fit, images: StoredImages) -> ClassifierEvaluation:
    train = fitted.described
    test = training.describe(images.normalized_like(train.images), train.descriptors, AS_TASKS)
    predictions = _predict(fitted.model, test)
    return ClassifierEvaluation(
        fitted, predictions, explain(fitted.model, train, fitted.matrices, test, predictions)
    )


def score(model: Ref, images: StoredImages) -> Ref:
    """Any stored classifier's `predictions_table` for labelled images."""
    classifier = model.value()
    normalized = replace(images, normalization=classifier.normalization_)
    return _predict(
        model, training.describe(normalized, classifier.prototypes_.features.descriptors, AS_TASKS)
    )


def classifier_from(settings: ClassifierSettings) -> DissimilarityClassifier:
    parameters = settings.method.parameters()
    return DissimilarityClassifier(**parameters, tile=settings.reading.tile, random_state=settings.seed)


def _set_aside(images: StoredImages, share: float, seed: int) -> list[Split]:
    """Hold out a share or, of few groups, each in turn, unless training would lose a class."""
    if share and has_few_groups(images):
        classes = images.table["label"].nunique()
        turns = [split for split in hold_out_each(images) if split.train.table["label"].nunique() == classes]
        if turns:
            return turns
    return [hold_out(images, share, seed)]


def _check_positives_left(
    images: StoredImages, splits: list[Split], classifier: DissimilarityClassifier
) -> None:
    """Holding images out may leave too few for a miss rate that all of them would allow."""
    total, *left = (
        int((part.table["label"] == classifier.positive).sum())
        for part in (images, *(split.train for split in splits))
    )
    if min(left) < (needed := images_needed(classifier.miss_rate)) <= total:
        raise InputError(
            f"A miss rate of {classifier.miss_rate:g} needs {needed} images of {classifier.positive}, and "
            f"holding some out for scoring leaves {min(left)} of {total}. Add images, raise --miss-rate, "
            "or keep all for training with --test or --holdout 0."
        )


def _predict(model: Ref, described: Described) -> Ref:
    parts = classify.map(AS_TASKS.blocks(range(len(described.images)), training.TASK_ROWS), described, model)
    return put_table(pd.concat([part.table() for part in parts], ignore_index=True))
