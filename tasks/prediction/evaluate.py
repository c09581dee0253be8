"""The stages that score a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from msmodels.errors import some
from msmodels.imaging.copies.seen import SeenImages
from msmodels.model_file.records import record
from msmodels.parquet import read_parquet
from msmodels.tasks.classifier.classify import predictions_table
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.operations.model_registry import ModelRegistry
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import MODEL_FILE, Findings, RunSummary, write_run
from msmodels.tasks.reports import classifier as classifier_report
from msmodels.tasks.reports import segmenter as segmenter_report
from msmodels.tasks.reports.score_basis import ScoreBasis
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.segment import Scores

# Large sets share a few images with any other by chance, which should not cost them their test score.
_FEW = 0.01


@record("recognised-images")
@dataclass(frozen=True)
class Recognised:
    """The ``names`` of the images that a model has seen, which are ``left_out`` of ``scored`` if few."""

    scored: ImageSet
    names: list[str]
    left_out: bool


def listed_training_images(model_file: Path) -> SeenImages:
    """For a model that does not record its training images: their digests, if it lies in its run folder."""
    registry, folder = ModelRegistry.holding(model_file), model_file.parent
    if registry and (current := registry.in_use()):
        folder = registry.version_folder(current.version)
    retrained, listing = folder / "trained.parquet", folder / "images.parquet"
    if model_file.name != MODEL_FILE or not listing.is_file():
        return SeenImages.of([])
    # Retraining never fits on its holdout, so it lists what it did fit on.
    known = (
        read_parquet(retrained) if retrained.is_file() else read_parquet(listing).query("role == 'training'")
    )
    return SeenImages.of(known["digest"].tolist())


@task("recognise")
def find_seen(images: ImageSet, seen: SeenImages) -> Recognised:
    """Find the images that are training images, or tiles or near copies of them."""
    found = images.among(seen)
    left_out = bool(0 < found.mean() <= _FEW)
    return Recognised(
        images.take(~found) if left_out else images, sorted(images.table["name"][found]), left_out
    )


@task("predict")
def classify_whole(batch: ImageSet, model: Ref, shift: Any) -> Ref:
    """The `predictions_table` of whole images, which a model that was trained on tiles cuts for itself."""
    classifier = model.value()
    return put_table(
        predictions_table(batch.table, classifier.assess_conformed(batch.images, shift), classifier.classes_)
    )


@task("report", cached=False)
def report_classifier(
    model: Ref,
    test: Ingested,
    predictions: Sequence[Ref],
    seen: Recognised,
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the folder of results."""
    classifier, table = model.value(), pd.concat([part.table() for part in predictions], ignore_index=True)
    images = replace(seen.scored, normalization=classifier.normalization_)
    basis, remark = _basis(classifier, seen)
    findings = classifier_report.evaluation_findings(classifier, images, table, basis)
    return write_run(_with_remark(findings, remark), out, settings, [test])


@task("report", cached=False)
def report_segmenter(
    model: Ref, test: Ingested, scores: Scores, seen: Recognised, out: OutputFolder, settings: dict[str, Any]
) -> RunSummary:
    """Write the folder of results."""
    segmenter = model.value()
    basis, remark = _basis(segmenter, seen)
    findings = segmenter_report.evaluation_findings(segmenter, seen.scored, scores, basis)
    return write_run(_with_remark(findings, remark), out, settings, [test])


def _basis(model: Any, seen: Recognised) -> tuple[ScoreBasis, str]:
    """A score is filed as a test score only if the model knows that it has seen none of the images."""
    names = f"{some(seen.names, 3)}, or on tiles or copies of the same pictures"
    if seen.names and not seen.left_out:
        return ScoreBasis(
            "training"
        ), f" The score is too high for new images, since the model was trained on {names}."
    remark = f" Some images were left out, since the model was trained on {names}." if seen.left_out else ""
    if model.trained_on_ is None:
        return ScoreBasis("unverified"), (
            f"{remark} This model does not record its training images. If any are among these, the score is "
            "too high. Train it again to have that checked."
        )
    return ScoreBasis(), remark


def _with_remark(findings: Findings, remark: str) -> Findings:
    return replace(findings, page=replace(findings.page, summary=findings.page.summary + remark))
