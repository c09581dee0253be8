"""``predict`` as a flow, for the Prefect UI and for Dask."""

from msmodels.flows.cli.predict import request_from
from msmodels.flows.model_settings import PredictSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.reading.listing import list_inputs
from msmodels.tasks.prediction.predict import finish
from msmodels.tasks.prediction.task import predict_all, stored_model


@pipeline("predict")
def predict(settings: PredictSettings) -> str:
    """Classify or segment new images."""
    entries, request = list_inputs(settings.inputs), request_from(settings)
    with request.out.staging():
        predicted = predict_all(entries, stored_model(settings.model_file), request)
        return finish(predicted, request, entries.notes)
