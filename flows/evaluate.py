"""Score a saved model on labelled images."""

from msmodels.errors import InputError
from msmodels.flows.model_settings import EvaluateSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.prediction.evaluate import find_seen, listed_training_images, report_evaluation
from msmodels.tasks.prediction.kinds import load_image_model
from msmodels.tasks.runtime.store import put_value
from msmodels.tasks.runtime.task_log import expect


@pipeline("evaluate")
def evaluate(settings: EvaluateSettings) -> RunSummary:
    """Score a saved model on labelled images, exactly as it would predict them."""
    model = load_image_model(settings.model_file).with_miss_rate(
        settings.misses.miss_rate, settings.misses.positive
    )
    if model.needs_masks != (settings.masks is not None):
        need = "needs" if model.needs_masks else "takes no"
        raise InputError(f"{settings.model_file} is {model.kind}, so it {need} MASKS.")
    expect(["ingest", "recognise", "segment" if model.needs_masks else "predict", "report"])
    stored = put_value(model.estimator)
    test = model.ingest_test_set(settings.entries(), settings.narrowed_reading(), settings.shift)
    seen = find_seen(test.images, model.estimator.trained_on_ or listed_training_images(settings.model_file))
    results = model.score(stored, seen.scored, settings.shift)
    return report_evaluation(stored, test, results, seen, settings.output, settings.as_json())
