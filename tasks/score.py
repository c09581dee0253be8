"""The stages that follow prediction when an inbox is scored: the check for drift, and the record."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from prefect import get_run_logger
from prefect.events import emit_event

from msmodels.errors import InputError
from msmodels.evaluation.drift import TRAITS, appearance, measure_drift
from msmodels.reading.images import read_entry
from msmodels.reading.listing import Entry
from msmodels.reading.settings import ImageReading
from msmodels.tasks.appearance import APPEARANCE, REFERENCES
from msmodels.tasks.arrivals import Arrivals
from msmodels.tasks.artifacts import publish_sentences
from msmodels.tasks.predict import OK, Request, finish, write_csv
from msmodels.tasks.predict_stage import predict_all, stored_model
from msmodels.tasks.score_history import COLUMNS, HISTORY, ScoreHistory, failure_stamp
from msmodels.tasks.shelf import Shelf
from msmodels.tasks.stage import stage
from msmodels.tasks.store import Ref
from msmodels.threads import thread_map

DRIFT_EVENT = "msmodels.drift"
_DIGITS_OF_A_MODEL = 12


def score_batch(news: Arrivals, model_file: Path, request: Request, history: ScoreHistory) -> str:
    """Images that cannot be used are recorded too, and so are not tried again until something changes."""
    entries, model = list(news.ready), stored_model(model_file)
    predicted = predict_all(entries, model, request)
    usable = [entry for entry, status in zip(entries, predicted.rows["status"], strict=True) if status == OK]
    drifted, warning = check_drift(usable, request.reading, model_file.with_name(f"{APPEARANCE}.parquet"))
    if drifted:
        _raise_alarm(warning, history.folder)
    with suppress(InputError):  # The unusable images fail the run once they are on record.
        finish(predicted, request)
    stamps = [
        stamp if status == OK else failure_stamp(entry, stamp, request.reading)
        for (entry, stamp), status in zip(news.ready.items(), predicted.rows["status"], strict=True)
    ]
    rows = predicted.rows.assign(stamp=stamps, drift=drifted)
    _record(rows, model, Shelf.holding(model_file), request.out.path, history)
    summary = f"Scored {len(usable):,} of {len(entries):,} new images: {history.folder / HISTORY}"
    sentences = list(filter(None, [summary, warning, news.remark().strip()]))
    if len(usable) < len(entries) and not request.reading.skip_unreadable:
        raise InputError(*rows["status"][rows["status"] != OK], *sentences)
    return "\n".join(sentences)


@stage("drift", cached=False)
def check_drift(entries: Sequence[Entry], reading: ImageReading, reference: Path) -> tuple[bool | None, str]:
    """Whether a sample of the entries looks unlike the training images, and what the user should be told."""
    if not reference.is_file():
        return None, f"Drift is not checked, because {reference.name} is not beside the model."
    if not entries:
        return None, ""
    sample = entries[:: -(-len(entries) // REFERENCES)]
    traits = np.array(thread_map(lambda entry: appearance(read_entry(entry, reading).pixels), sample))
    training = pd.read_parquet(reference)
    warning = measure_drift(traits, training[list(TRAITS)].to_numpy(), training["group"].tolist()).warning
    return warning is not None, warning or ""


def _raise_alarm(warning: str, folder: Path) -> None:
    """A Prefect automation can turn the event into a message."""
    get_run_logger().warning(warning)
    publish_sentences("drift", [warning], "Drift")
    emit_event(
        DRIFT_EVENT, {"prefect.resource.id": f"msmodels.history.{folder}"}, payload={"warning": warning}
    )


def _record(rows: pd.DataFrame, model: Ref, shelf: Shelf | None, batch: Path, history: ScoreHistory) -> None:
    rows = rows.assign(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        batch=int(batch.name),
        model=model.digest[:_DIGITS_OF_A_MODEL],
        version=shelf.version_of(model.digest) if shelf else None,
    )
    if "label" in rows:
        rows["confidence"] = [row.get(f"p({row['label']})") for row in rows.to_dict("records")]
    if "mask" in rows:
        rows["mask"] = f"{batch.relative_to(history.folder).as_posix()}/" + rows["mask"]
    with TemporaryDirectory() as scratch:
        write_csv(rows.reindex(columns=COLUMNS), Path(scratch, HISTORY))
        history.append(Path(scratch, HISTORY))
