"""Run one of the two papers' experiments."""

from dataclasses import replace

from msmodels.flows.pipeline import pipeline
from msmodels.flows.reproduce_settings import ReproduceSettings
from msmodels.reading.normalization import Normalization
from msmodels.reproduction.methods import published_method
from msmodels.reproduction.protocols import PROTOCOLS
from msmodels.reproduction.published import PUBLISHED_RANKINGS
from msmodels.tasks.curves import learning_curve, survey_scales
from msmodels.tasks.curves_report import Heading, report_curves
from msmodels.tasks.describe import describe
from msmodels.tasks.ingest import ingest_listed
from msmodels.tasks.run_folder import RunSummary
from msmodels.tasks.study import compare_all

# Features serve every draw, so their window of brightness cannot be learned from any image.
FULL_RANGE_GREY = Normalization(1, (0.0,), (1.0,))


@pipeline("reproduce")
def reproduce(settings: ReproduceSettings) -> RunSummary:
    """Run one of the two papers' experiments, and set our figures beside theirs."""
    return _classification(settings)


def _classification(settings: ReproduceSettings) -> RunSummary:
    protocol = PROTOCOLS[settings.name]
    seeds = range(settings.seed, settings.seed + (settings.repeats or 10))

    ingested = ingest_listed(settings.entries(), protocol.reading, "experiment's")
    descriptor, learner = published_method(settings.name, ingested.images.table["width"].median())
    described = describe(replace(ingested.images, normalization=FULL_RANGE_GREY), (descriptor,))
    study = compare_all(described, concatenate=settings.name != "shapes")  # Strings are not vectors.
    survey = survey_scales(study, learner)
    curves = learning_curve.map(seeds, study, learner, survey)
    heading = Heading(
        f"Li, Duin and Loog: {settings.name}", protocol.summary, PUBLISHED_RANKINGS[settings.name]
    )
    return report_curves(heading, study, survey, curves, [ingested], settings.output, settings.as_json())
