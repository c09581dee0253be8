"""``msmodels predict``: the steps of the prediction flow, with no server."""

from msmodels.flows.model_settings import PredictionChoices, PredictionSettings, PredictSettings
from msmodels.progress import following_progress
from msmodels.reading.finding.listing import list_inputs
from msmodels.tasks.prediction.attempts import Attempts
from msmodels.tasks.prediction.kinds import load_image_model
from msmodels.tasks.prediction.model import PredictOptions
from msmodels.tasks.prediction.predict import Request, finish, images_in, merge, plan, predict_batch
from msmodels.tasks.runtime.task_log import progress_bar


def predict(settings: PredictSettings) -> str:
    """Classify or segment new images."""
    model, request = load_image_model(settings.model_file), request_from(settings)
    entries = images_in(list_inputs(settings.inputs), model, request)
    batches = plan(entries, model, request)
    with request.out.staging():
        with following_progress() as status, progress_bar(status) as bar:
            parts = [
                predict_batch(each, model, request) for each in bar.track(batches, description="predict")
            ]
        return finish(merge(parts, model, request.options), request, entries.notes)


def request_from(settings: PredictionSettings) -> Request:
    return Request(settings.output, Attempts(settings.out), settings.reading, options_from(settings))


def options_from(settings: PredictionChoices) -> PredictOptions:
    extras = tuple(name for name, wanted in settings.extras if wanted and name != "region")
    return PredictOptions(
        settings.shift,
        extras,
        settings.min_pixels,
        settings.misses.miss_rate,
        settings.misses.positive,
        settings.tiling,
        settings.extras.classify,
        settings.extras.region,
    )
