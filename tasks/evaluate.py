"""The stages that score a saved model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from msmodels.reading.listing import some
from msmodels.tasks import classifier_report, segmenter_report
from msmodels.tasks.classify import predictions_table
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.run_folder import MODEL_FILE, Findings, RunSummary, write_run
from msmodels.tasks.segment import Scores
from msmodels.tasks.shelf import Shelf
from msmodels.tasks.stage import stage
from msmodels.tasks.store import Ref, put_table


def trained_on(model_file: Path, images: ImageSet) -> list[str]:
    """The names of the images that the model was trained on, if it still lies in its run folder."""
    shelf, folder = Shelf.holding(model_file), model_file.parent
    if shelf and (current := shelf.in_use()):
        folder = shelf.version_folder(current.version)
    retrained, listing = folder / "trained.parquet", folder / "images.parquet"
    if model_file.name != MODEL_FILE or not listing.is_file():
        return []
    # Retraining never fits on its holdout, so it lists what it did fit on.
    known = (
        pd.read_parquet(retrained)
        if retrained.is_file()
        else pd.read_parquet(listing).query("role == 'training'")
    )
    return sorted(images.table["name"][images.table["digest"].isin(known["digest"])])


@stage("predict")
def classify_whole(batch: ImageSet, model: Ref, shift: Any) -> Ref:
    """The `predictions_table` of whole images, which a model that was trained on tiles cuts for itself."""
    classifier = model.value()
    return put_table(
        predictions_table(batch.table, classifier.assess(batch.images, shift), classifier.classes_)
    )


@stage("report", cached=False)
def report_classifier(
    model: Ref,
    test: Ingested,
    predictions: Sequence[Ref],
    seen: list[str],
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the folder of results."""
    classifier, table = model.value(), pd.concat([part.table() for part in predictions], ignore_index=True)
    images = replace(test.images, normalization=classifier.normalization_)
    findings = classifier_report.evaluation_findings(classifier, images, table)
    return write_run(_flagged(findings, seen), out, settings, [test])


@stage("report", cached=False)
def report_segmenter(
    model: Ref, test: Ingested, scores: Scores, seen: list[str], out: OutputFolder, settings: dict[str, Any]
) -> RunSummary:
    """Write the folder of results."""
    findings = segmenter_report.evaluation_findings(model.value(), test.images, scores)
    return write_run(_flagged(findings, seen), out, settings, [test])


def _flagged(findings: Findings, seen: list[str]) -> Findings:
    """A score that includes training images is not a test score, and is not filed as one."""
    if not seen:
        return findings
    summary = findings.page.summary.replace("held-out ", "")
    summary += f" The score is too high for new images, since the model was trained on {some(seen, 3)}."
    page, metrics = replace(findings.page, summary=summary), findings.metrics.assign(split="training")
    return replace(findings, page=page, metrics=metrics)
