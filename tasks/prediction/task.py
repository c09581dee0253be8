"""Prediction as a task, for the flows that run from the Prefect UI, on a schedule or over Dask."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from msmodels.errors import InputError
from msmodels.reading.finding.listing import Entry
from msmodels.tasks.prediction.inputs import Input
from msmodels.tasks.prediction.kinds import load_image_model
from msmodels.tasks.prediction.model import ImageModel
from msmodels.tasks.prediction.predict import Predicted, Request, merge, plan, predict_batch
from msmodels.tasks.reports.predictions import publish_predictions
from msmodels.tasks.runtime.store import Ref, put_file, put_table
from msmodels.tasks.runtime.task import task
from msmodels.tasks.runtime.task_log import current_task_log
from msmodels.threads import thread_map


def stored_model(path: Path) -> Ref:
    """A copy of a model file, which every worker sees, and which no retraining replaces during the run."""
    try:
        stored = put_file(".msm", partial(shutil.copyfile, path))
        loaded_model(stored)
    except (InputError, OSError):
        load_image_model(path)  # If the file is at fault, this error names it rather than the copy.
        raise
    return stored


@lru_cache(maxsize=1)
def loaded_model(model: Ref) -> ImageModel:
    """Opening a large classifier takes as long as predicting a batch."""
    return load_image_model(model.path)


def predict_all(entries: Sequence[Entry], model: Ref, request: Request) -> Predicted:
    """A row for each entry, in their order."""
    loaded = loaded_model(model)
    batches = plan(entries, loaded, request)
    small = [batch for batch in batches if not _is_large(batch)]
    progress, left = current_task_log().progress, len(batches) - len(small)
    with progress.part(len(small) / max(len(batches), 1)):
        progress.expect(["predict"])
        stored = iter(predict_files.map(small, model, request) if small else ())
    parts = []
    for batch in batches:
        if _is_large(batch):  # It is led from here, and each task takes some of its tiles.
            with progress.part(1 / left):
                parts.append(predict_batch(batch, loaded, replace(request, spread=_spread)))
            left -= 1
        else:
            parts.append({file: ref.table() for file, ref in next(stored).items()})
    predicted = merge(parts, loaded, request.options)
    publish_predictions(predicted.table, entries, loaded, request)
    return predicted


@task("predict", cached=False)
def predict_files(batch: Sequence[Input], model: Ref, request: Request) -> dict[str, Ref]:
    """Predict a batch of the user's files."""
    return {
        file: put_table(table) for file, table in predict_batch(batch, loaded_model(model), request).items()
    }


@task("predict tiles", cached=False)
def predict_tiles(tiles: Sequence[Any], function: Callable[[Any], object]) -> None:
    """Predict some of a large image's tiles, into the folder that keeps them."""
    thread_map(function, tiles)


def _spread(function: Callable[[Any], object], batches: Sequence[Sequence[Any]]) -> None:
    predict_tiles.map(batches, function)


def _is_large(batch: Sequence[Input]) -> bool:
    return any(each.entry.is_large for each in batch)
