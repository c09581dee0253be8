"""Retrain when the data have changed, and replace the model in use unless the new one is worse.

Most scheduled runs are idle, so each flow imports the learners, which takes seconds, only when it trains.
"""

from typing import TYPE_CHECKING

from msmodels.errors import InputError
from msmodels.flows.retrain_settings import RetrainClassifierSettings, RetrainSegmenterSettings
from msmodels.flows.runtime.pipeline import pipeline

if TYPE_CHECKING:
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.stored_images import StoredImages


@pipeline("retrain-classifier")
def retrain_classifier(settings: RetrainClassifierSettings) -> str:
    """Retrain a classifier if its images have changed, and put it in use unless it is worse."""
    from msmodels.flows import classifier, promotion
    from msmodels.tasks.operations.holdout_scores import ClassifierResults

    promotion.expect_tasks(classifier.FIT_TASKS, classifier.SCORE_TASKS, settings)
    data = promotion.read_settled_files(settings)
    model = classifier.fit(data.split.train, classifier.classifier_from(settings)).model

    def score(version: "Ref", images: "StoredImages") -> ClassifierResults:
        fitted = version.value()
        conformed = images.conformed(fitted.input_)
        return ClassifierResults.of(fitted, images, conformed, classifier.score(version, conformed))

    return promotion.compare_with_current(model, "balanced_accuracy", score, data, settings)


@pipeline("retrain-segmenter")
def retrain_segmenter(settings: RetrainSegmenterSettings) -> str:
    """Retrain a segmenter if its images or masks have changed, and put it in use unless it is worse."""
    from msmodels.flows import promotion, segmenter
    from msmodels.tasks.operations.holdout_scores import ObjectResults, Results, SegmenterResults

    unfitted = segmenter.segmenter_from(settings)
    promotion.expect_tasks(segmenter.fit_tasks(unfitted), ["segment"], settings)
    data = promotion.read_settled_files(settings)
    coding = data.inputs[0].coding
    assert coding is not None
    unfitted = segmenter.with_positive(unfitted, settings, coding)
    model = segmenter.fit(data.split.train, unfitted, coding)

    def score(version: "Ref", images: "StoredImages") -> Results:
        fitted = version.value()
        if type(fitted) is not type(unfitted):
            raise InputError("Only one of the two was trained with --instances.")
        conformed = images.conformed(fitted.input_)
        if settings.reading.instances:
            return ObjectResults.of(fitted, images, conformed, segmenter.score_objects(version, conformed))
        return SegmenterResults.of(fitted, images, conformed, segmenter.score(version, conformed), coding)

    metric = "object_f1" if settings.reading.instances else "overlap"
    return promotion.compare_with_current(model, metric, score, data, settings)
