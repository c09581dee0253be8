"""Combine a user's own dissimilarity matrices."""

from msmodels.dissimilarity.weighing import chosen_learner
from msmodels.flows.reproduce_settings import CombineSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.reports.curves import Heading, report_curves
from msmodels.tasks.reproduction.study import ingest_matrices, learning_curve, survey_scales
from msmodels.tasks.runtime.task_log import expect


@pipeline("combine")
def combine(settings: CombineSettings) -> RunSummary:
    """Weigh and combine one dissimilarity matrix for each scale, and draw learning curves."""
    expect(["ingest", "scales", "learning curves", "report"])
    learner = chosen_learner(settings.learner)
    study = ingest_matrices(settings.matrices, settings.labels, settings.scales)
    survey = survey_scales(study, learner)
    curves = learning_curve.map(
        range(settings.seed, settings.seed + settings.repeats), study, learner, survey
    )
    scales = ", ".join(f"{scale:g}" for scale in study.scales)
    heading = Heading(
        "Combined dissimilarities", " ".join([f"Matrices at the scales {scales}.", *study.notes])
    )
    return report_curves(heading, study, survey, curves, [], settings.output, settings.as_json())
