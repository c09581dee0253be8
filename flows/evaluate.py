"""Score a saved model on labelled images."""

from typing import Any

from msmodels.errors import InputError
from msmodels.flows import segmenter
from msmodels.flows.model_settings import EvaluateSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.reading.labels.spellings import spelled_like
from msmodels.reading.masks.values import parse_classes
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.ingest import ingest_listed
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.prediction.evaluate import (
    classify_whole,
    find_seen,
    listed_training_images,
    report_classifier,
    report_segmenter,
)
from msmodels.tasks.prediction.predict import load_image_model
from msmodels.tasks.runtime.store import put_value


@pipeline("evaluate")
def evaluate(settings: EvaluateSettings) -> RunSummary:
    """Score a saved model on labelled images, exactly as it would predict them."""
    loaded = load_image_model(settings.model_file)
    segments = isinstance(loaded, MSSLSegmenter)
    if segments != (settings.masks is not None):
        need = "a segmenter, so it needs MASKS" if segments else "a classifier, so it takes no MASKS"
        raise InputError(f"{settings.model_file} is {need}.")
    model, coding = put_value(loaded), getattr(loaded, "coding_", None)
    if coding and settings.reading.classes:
        coding = coding.respelled(parse_classes(settings.reading.classes))
    shift: Any = settings.shift
    expected = loaded.input_ if isinstance(loaded, MSSLSegmenter) else loaded.expected_input(shift)
    entries = settings.entries() if segments else spelled_like(settings.entries(), map(str, loaded.classes_))
    test = ingest_listed(entries, settings.narrowed_reading(), "test", coding, expected)
    seen = find_seen(test.images, loaded.trained_on_ or listed_training_images(settings.model_file))
    if segments:
        scores = segmenter.score(model, seen.scored, settings.shift)
        return report_segmenter(model, test, scores, seen, settings.output, settings.as_json())
    predictions = classify_whole.map(seen.scored.batches(), model, settings.shift)
    return report_classifier(model, test, predictions, seen, settings.output, settings.as_json())
