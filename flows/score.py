"""Score the images that have arrived in an inbox, add them to its history, and watch for drift."""

from msmodels.flows.model_settings import ScoreSettings
from msmodels.flows.runtime.pipeline import pipeline


@pipeline("score")
def score(settings: ScoreSettings) -> str:
    """Score the new images in an inbox, and warn if they look unlike the training images."""
    # Most scheduled runs are idle, and end before these imports have cost them seconds.
    from msmodels.flows.cli.predict import request_from
    from msmodels.tasks.operations.score import score_batch

    with settings.output.lock():
        history = settings.history()
        if not (arrived := settings.news(history)).ready:
            return "Another run has just scored the new images."
        return score_batch(arrived, settings.model_file, request_from(settings), history)
