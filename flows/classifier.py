"""Train an image classifier, score it on held-out images, and report."""

from dataclasses import replace

import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.weighing import chosen_learner
from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.pipeline import pipeline
from msmodels.tasks.classifier_report import Fit, Trial, report
from msmodels.tasks.classify import classify
from msmodels.tasks.combine import blocks_of, combine
from msmodels.tasks.compare import compare
from msmodels.tasks.describe import Described, describe
from msmodels.tasks.explain import explain
from msmodels.tasks.fit_classifier import fit_classifier
from msmodels.tasks.hold_out import hold_out, keep_apart
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import ingest_labelled
from msmodels.tasks.normalize import normalize
from msmodels.tasks.represent import represent
from msmodels.tasks.run_folder import RunSummary
from msmodels.tasks.store import Ref, put_table
from msmodels.tasks.weigh import weigh_scales


@pipeline("train-classifier")
def train_classifier(settings: ClassifierSettings) -> RunSummary:
    """Train an image classifier, score it on held-out images, and report."""
    return train(settings, classifier_from(settings))


def train(settings: ClassifierSettings, classifier: DissimilarityClassifier) -> RunSummary:
    """The flow's body, for any unfitted classifier, such as one with descriptors of your own."""
    inputs = [ingest_labelled(settings.data, settings.reading)]
    images = inputs[0].images
    if settings.test:
        inputs.append(ingest_labelled(settings.test, settings.reading, role="test"))
        split = keep_apart(images, inputs[1].images)
    else:
        split = hold_out(images, settings.holdout, settings.seed)
    fitted = fit(split.train, classifier)
    trial = try_on(fitted, split.test) if split.test else None
    final = fitted if split.train == images else fit(images, classifier)
    return report(final, split, trial, inputs, settings.output, settings.as_json())


def fit(images: ImageSet, classifier: DissimilarityClassifier) -> Fit:
    """`DissimilarityClassifier.fit`, stage by stage."""
    classifier.check_settings()
    seed = classifier.random_state
    described = describe(normalize(images), classifier.all_descriptors())
    matrices = compare(described, seed)
    weighed = weigh_scales(matrices, described, chosen_learner(classifier.learner), seed)
    prototypes = represent(
        described, weighed.weighing.combination(classifier.rule), classifier.max_prototypes, seed
    )
    blocks = combine.map(blocks_of(len(images)), described, prototypes)
    model = fit_classifier(blocks, described, weighed.weighing, prototypes, classifier)
    return Fit(model, described, matrices, weighed)


def try_on(fitted: Fit, images: ImageSet) -> Trial:
    train = fitted.described
    test = describe(images.normalized_like(train.images), train.descriptors)
    predictions = _predict(fitted.model, test)
    return Trial(fitted, predictions, explain(fitted.model, train, fitted.matrices, test, predictions))


def score(model: Ref, images: ImageSet) -> Ref:
    """Any stored classifier's `predictions_table` for labelled images."""
    classifier = model.value()
    normalized = replace(images, normalization=classifier.normalization_)
    return _predict(model, describe(normalized, classifier.prototypes_.features.descriptors))


def classifier_from(settings: ClassifierSettings) -> DissimilarityClassifier:
    method = settings.method
    return DissimilarityClassifier(
        **method.model_dump(exclude={"max_shift", "class_weight"}),
        shift=tuple(range(-method.max_shift, method.max_shift + 1)),
        class_weight="balanced" if method.class_weight == "balanced" else None,
        tile=settings.reading.tile,
        random_state=settings.seed,
    )


def _predict(model: Ref, described: Described) -> Ref:
    parts = classify.map(blocks_of(len(described.images)), described, model)
    return put_table(pd.concat([part.table() for part in parts], ignore_index=True))
