"""Scoring an inbox: predict its new images, check them for drift, and add them to the history."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from prefect import get_run_logger
from prefect.events import emit_event

from msmodels.errors import InputError
from msmodels.evaluation.drift import TRAITS, measure_drift
from msmodels.parquet import read_parquet
from msmodels.reading.finding.formats import printable
from msmodels.tasks.operations.arrivals import Arrivals
from msmodels.tasks.operations.model_registry import MODEL_NAME_LENGTH, ModelRegistry
from msmodels.tasks.operations.score_history import COLUMNS, HISTORY, ScoreHistory
from msmodels.tasks.outputs.csv_writing import csv_bytes
from msmodels.tasks.outputs.output_folder import APPEARANCE_FILE, OutputFolder
from msmodels.tasks.outputs.run_folder import DRIFT_SAMPLE
from msmodels.tasks.prediction.predict import OK, Request, commit, images_in
from msmodels.tasks.prediction.task import loaded_model, predict_all, stored_model
from msmodels.tasks.reports.artifacts import publish_sentences
from msmodels.tasks.reports.predictions import with_confidence
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task

DRIFT_EVENT = "msmodels.drift"


def score_batch(arrived: Arrivals, model_file: Path, request: Request, history: ScoreHistory) -> str:
    """Images that cannot be used are recorded too, and so are not tried again until something changes."""
    model, number = stored_model(model_file), history.next_batch()
    # Each file gets its rows in the history, or it would count as new for ever.
    images = [
        (entry, digest)
        for file, digest in arrived.ready.items()
        for entry in images_in([file], loaded_model(model), request)
    ]
    entries = [entry for entry, _ in images]
    out = OutputFolder(history.batch_folder(number), request.out.command)
    request = replace(request, out=out, drift_sample=DRIFT_SAMPLE)
    with out.staging():
        predicted = predict_all(entries, model, request)
        traits = predicted.rows.reindex(columns=list(TRAITS)).dropna().to_numpy(float)
        drifted, warning = check_drift(traits, model_file.with_name(APPEARANCE_FILE))
        if drifted:
            _report_drift(warning, history.folder)
        history.reserve_batch(number)
        commit(predicted, request)
    usable = predicted.rows["status"] == OK
    stamps = [
        history.stamp(entry, digest, failed=not ok)
        for (entry, digest), ok in zip(images, usable, strict=True)
    ]
    rows = predicted.rows.assign(stamp=stamps, drift=drifted)
    _add_to_history(rows, model, ModelRegistry.holding(model_file), out.path, history)
    summary = f"Scored {usable.sum():,} of {len(entries):,} new images: {history.folder / HISTORY}"
    sentences = list(filter(None, [summary, warning, arrived.notice().strip()]))
    if not (usable.all() or request.reading.skip_unreadable):
        raise InputError(*rows["status"][~usable], *sentences)
    return "\n".join(sentences)


@task("drift", cached=False)
def check_drift(traits: np.ndarray, reference: Path) -> tuple[bool | None, str]:
    """Whether images with these `TRAITS` look unlike the training images, and what to tell the user."""
    if not reference.is_file():
        return None, f"Drift is not checked, because {reference.name} is not beside the model."
    if not len(traits):
        return None, ""
    training = read_parquet(reference)
    warning = measure_drift(traits, training[list(TRAITS)].to_numpy(), training["group"].tolist()).warning
    return warning is not None, warning or ""


def _report_drift(warning: str, folder: Path) -> None:
    """A Prefect automation can turn the event into a message."""
    get_run_logger().warning(warning)
    publish_sentences("drift", [warning], "Drift")
    resource = {"prefect.resource.id": printable(f"msmodels.history.{folder}")}
    emit_event(DRIFT_EVENT, resource, payload={"warning": warning})


def _add_to_history(
    rows: pd.DataFrame, model: Ref, registry: ModelRegistry | None, batch: Path, history: ScoreHistory
) -> None:
    rows = with_confidence(rows).assign(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        batch=int(batch.name),
        model=model.digest[:MODEL_NAME_LENGTH],
        version=registry.version_of(model.digest) if registry else None,
    )
    if "mask" in rows:
        rows["mask"] = f"{batch.relative_to(history.folder).as_posix()}/" + rows["mask"]
    history.append(csv_bytes(rows.reindex(columns=COLUMNS)))
