"""The tasks that score a saved model on labelled images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msmodels.errors import some
from msmodels.imaging.copies.seen import SeenImages
from msmodels.model_file.archive import MODEL_FILE
from msmodels.model_file.records import record
from msmodels.parquet import read_parquet
from msmodels.tasks.classifier.classify import predictions_table
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.operations.model_registry import ModelRegistry
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import RunSummary, write_run
from msmodels.tasks.prediction.kinds import image_model
from msmodels.tasks.reports.score_basis import ScoreBasis
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages

# Large sets share a few images by chance. Leaving those out keeps the score a test score.
_MAX_SHARE_LEFT_OUT = 0.01


@record("recognised-images")
@dataclass(frozen=True)
class Recognised:
    """The ``names`` of the test images that a model was trained on. A few are ``left_out`` of ``scored``."""

    scored: StoredImages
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
def find_seen(images: StoredImages, seen: SeenImages) -> Recognised:
    """Find the images that are training images, or tiles or near copies of them."""
    found = images.among(seen)
    left_out = bool(0 < found.mean() <= _MAX_SHARE_LEFT_OUT)
    return Recognised(
        images.take(~found) if left_out else images, sorted(images.table["name"][found]), left_out
    )


@task("predict")
def classify_whole(batch: StoredImages, model: Ref, shift: Any) -> Ref:
    """The `predictions_table` of whole images, which a model that was trained on tiles cuts for itself."""
    classifier = model.value()
    return put_table(
        predictions_table(batch.table, classifier.assess_conformed(batch.images, shift), classifier.classes_)
    )


@task("report", cached=False)
def report_evaluation(
    stored: Ref, test: Ingested, results: Any, seen: Recognised, out: OutputFolder, settings: dict[str, Any]
) -> RunSummary:
    """Write the folder of results."""
    model = image_model(stored.value())
    basis, caveat = _score_basis(seen, records_training=model.estimator.trained_on_ is not None)
    findings = model.findings(seen.scored, results, basis)
    page = replace(findings.page, summary=findings.page.summary + caveat)
    return write_run(replace(findings, page=page), out, settings, [test])


def _score_basis(seen: Recognised, *, records_training: bool) -> tuple[ScoreBasis, str]:
    """A score counts as a test score only if the model is known not to have been trained on the images."""
    reason = f"the model was trained on {some(seen.names, 3)}, or on tiles or copies of the same pictures"
    if seen.names and not seen.left_out:
        return ScoreBasis("training"), f" The score is too high for new images, since {reason}."
    caveat = f" Some images were left out, since {reason}." if seen.left_out else ""
    if records_training:
        return ScoreBasis(), caveat
    return ScoreBasis("unverified"), (
        f"{caveat} This model does not record its training images. If any are among these, the score is "
        "too high. Train it again to have that checked."
    )
