"""Retrain when the data have changed, and replace the model in use unless the new one is worse.

Most scheduled runs are idle, so the learners, which take seconds to import, are imported only for work.
"""

from msmodels.flows.retrain_settings import RetrainClassifierSettings, RetrainSegmenterSettings
from msmodels.flows.runtime.pipeline import pipeline


@pipeline("retrain-classifier")
def retrain_classifier(settings: RetrainClassifierSettings) -> str:
    """Retrain a classifier if its images have changed, and put it in use unless it is worse."""
    from msmodels.flows import classifier
    from msmodels.flows import promotion as contest
    from msmodels.tasks.operations.holdout_scores import ClassifierResults

    data = contest.read_settled_files(settings)
    model = classifier.fit(data.split.train, classifier.classifier_from(settings)).model
    return contest.compare_with_current(
        model,
        "balanced accuracy",
        lambda rival, images: ClassifierResults.of(
            rival.value(), images, classifier.score(rival, images.conformed(rival.value().input_)).table()
        ),
        data,
        settings,
    )


@pipeline("retrain-segmenter")
def retrain_segmenter(settings: RetrainSegmenterSettings) -> str:
    """Retrain a segmenter if its images or masks have changed, and put it in use unless it is worse."""
    from msmodels.flows import promotion as contest
    from msmodels.flows import segmenter
    from msmodels.tasks.operations.holdout_scores import SegmenterResults

    data = contest.read_settled_files(settings)
    coding = data.inputs[0].coding
    assert coding is not None
    unfitted = segmenter.with_positive(segmenter.segmenter_from(settings), settings, coding)
    model = segmenter.fit(data.split.train, unfitted, coding)
    return contest.compare_with_current(
        model,
        "overlap",
        lambda rival, images: SegmenterResults(
            images,
            rival.value(),
            coding,
            segmenter.score(rival, images.conformed(rival.value().input_)).confusions(),
        ),
        data,
        settings,
    )
