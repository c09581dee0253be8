"""Prediction as a stage, for the flows that run from the Prefect UI, on a schedule or over Dask."""

import shutil
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from msmodels.reading.listing import Entry
from msmodels.tasks.prediction.inputs import Input
from msmodels.tasks.prediction.predict import (
    Model,
    Predicted,
    Request,
    joined,
    load_image_model,
    plan,
    predict_batch,
)
from msmodels.tasks.reports.artifacts import publish_table
from msmodels.tasks.runtime.store import Ref, put_file, put_table
from msmodels.tasks.runtime.task import task


def stored_model(path: Path) -> Ref:
    """A copy of a model file, which every worker sees, and which no retraining replaces during the run."""
    load_image_model(path)
    return put_file(".msm", partial(shutil.copyfile, path))


@lru_cache(maxsize=1)
def _loaded(model: Ref) -> Model:
    """Opening a large classifier takes as long as predicting a batch."""
    return load_image_model(model.path)


def predict_all(entries: Sequence[Entry], model: Ref, request: Request) -> Predicted:
    """A row for each entry, in their order."""
    parts = predict_files.map(plan(entries, _loaded(model), request), model, request)
    predicted = joined([Predicted(*(table.table() for table in tables)) for tables in parts])
    publish_table("predictions", predicted.table.round(4), "Predictions")
    return predicted


@task("predict", cached=False)
def predict_files(batch: Sequence[Input], model: Ref, request: Request) -> list[Ref]:
    """Classify or segment a batch of the user's files."""
    predicted = predict_batch(batch, _loaded(model), request)
    return [put_table(table) for table in (predicted.rows, predicted.objects) if table is not None]
