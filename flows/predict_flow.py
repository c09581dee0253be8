"""``predict`` as a flow, for the Prefect UI and for Dask."""

from msmodels.flows.cli.predict import request_from
from msmodels.flows.model_settings import PredictSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.reading.finding.listing import list_inputs
from msmodels.tasks.prediction.predict import finish, images_in
from msmodels.tasks.prediction.task import loaded_model, predict_all, stored_model


@pipeline("predict")
def predict(settings: PredictSettings) -> str:
    """Classify or segment new images."""
    entries, request = list_inputs(settings.inputs), request_from(settings)
    with request.out.staging():
        model = stored_model(settings.model_file)
        predicted = predict_all(images_in(entries, loaded_model(model), request), model, request)
        return finish(predicted, request, entries.notes)
