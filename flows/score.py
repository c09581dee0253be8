"""Score the images that have arrived in an inbox, add them to its history, and watch for drift."""

from dataclasses import replace

from msmodels.flows.pipeline import pipeline
from msmodels.flows.score_settings import ScoreSettings
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.score_history import HISTORY_FILES, ScoreHistory


@pipeline("score")
def score(settings: ScoreSettings) -> str:
    """Score the new images in an inbox, and warn if they look unlike the training images."""
    # Most scheduled runs are idle, and end before these imports have cost them seconds.
    from msmodels.flows.predict import request_from
    from msmodels.tasks.score import score_batch

    history = ScoreHistory(settings.out)
    with settings.output.lock():
        if not (news := settings.news()).ready:
            return "Another run has just scored the new images."
        settings.output.claim(HISTORY_FILES)
        out = OutputFolder(history.batch_folder(history.next_batch()), settings.command)
        out.keep_only([])  # Clears what a killed run left.
        return score_batch(news, settings.model_file, replace(request_from(settings), out=out), history)
