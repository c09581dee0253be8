"""Run one of the two papers' experiments."""

from dataclasses import replace

from msmodels.dissimilarity.training.pipeline import describe
from msmodels.errors import InputError
from msmodels.flows.reproduce_settings import ReproduceSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.flows.segmenter import fit, fit_tasks
from msmodels.imaging.normalization import Normalization
from msmodels.reproduction.methods import published_method
from msmodels.reproduction.protocols import PROTOCOLS
from msmodels.reproduction.published import PUBLISHED_RANKINGS
from msmodels.reproduction.segmentation_protocols import SEGMENTATION_PROTOCOLS
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.classifier.training import AS_TASKS
from msmodels.tasks.hold_out import hold_out
from msmodels.tasks.ingest import ingest_listed
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.reports.curves import Heading, report_curves
from msmodels.tasks.reports.stacked import report_repeats
from msmodels.tasks.reproduction.stacked import choose_template, compare_methods, fit_crf, resize
from msmodels.tasks.reproduction.study import compare_all, learning_curve, survey_scales
from msmodels.tasks.runtime.task_log import expect

# All random draws share the features, so the brightness range must not be learned from any image.
FULL_RANGE_GREY = Normalization(1, (0.0,), (1.0,))


@pipeline("reproduce")
def reproduce(settings: ReproduceSettings) -> RunSummary:
    """Run one of the two papers' experiments, and compare our figures with theirs."""
    return _classification(settings) if settings.name in PROTOCOLS else _segmentation(settings)


def _classification(settings: ReproduceSettings) -> RunSummary:
    protocol = PROTOCOLS[settings.name]
    seeds = range(settings.seed, settings.seed + (settings.repeats or 10))
    expect(["ingest", "features", "matrices", "scales", "learning curves", "report"])

    ingested = ingest_listed(settings.entries(), protocol.reading, "experiment's")
    descriptor, learner = published_method(settings.name, ingested.images.table["width"].median())
    described = describe(replace(ingested.images, normalization=FULL_RANGE_GREY), (descriptor,), AS_TASKS)
    study = compare_all(described, concatenate=settings.name != "shapes")  # Strings are not vectors.
    survey = survey_scales(study, learner)
    curves = learning_curve.map(seeds, study, learner, survey)
    heading = Heading(
        f"Li, Duin and Loog: {settings.name}", protocol.summary, PUBLISHED_RANKINGS[settings.name]
    )
    return report_curves(heading, study, survey, curves, [ingested], settings.output, settings.as_json())


def _segmentation(settings: ReproduceSettings) -> RunSummary:
    protocol, variation = SEGMENTATION_PROTOCOLS[settings.name], settings.stacking
    ingested = ingest_listed(settings.entries(), protocol.reading, "experiment's")
    images, repeats, notes = resize(ingested.images, protocol.size), [], []
    end = settings.seed + (settings.repeats or protocol.repeats)
    for seed in range(settings.seed, end):
        split = choose_template(images, seed) if settings.name == "flowers" else hold_out(images, 0.5, seed)
        if split.test is None:
            raise InputError(
                f"Every image in {settings.data} is a copy of a training image, so none is left to test."
            )
        segmenter = MSSLSegmenter.paper(**protocol.method | variation.parameters(), random_state=seed)
        expect(
            [*fit_tasks(segmenter), *["CRF"] * protocol.with_crf, "shift test"] * (end - seed) + ["report"]
        )
        model = fit(split.train, segmenter, ingested.coding)
        weight = fit_crf(model, split.train) if protocol.with_crf else None
        test = resize(split.test, protocol.test_size)
        repeats.append(compare_methods(model, len(split.train), test, protocol.shifts, weight))
        notes.append(split.notes)
    return report_repeats(settings.name, repeats, notes[0], ingested, settings.output, settings.as_json())
