"""Applying a model to files, a batch at a time. Nothing here needs Prefect, so ``predict`` starts at once."""

from __future__ import annotations

import errno
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import pandas as pd

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.errors import InputError, naming, some
from msmodels.evaluation.drift import TRAITS, appearance
from msmodels.imaging.input_spec import InputSpec
from msmodels.imaging.limits import check_described_size
from msmodels.imaging.picture import Picture
from msmodels.loading import load
from msmodels.reading.formats import printable
from msmodels.reading.images import read_entry
from msmodels.reading.listing import Entry
from msmodels.reading.settings import ImageReading
from msmodels.stacking.objects import in_one_unit
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.outputs.csv_writing import write_csv
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.prediction.attempts import Attempts
from msmodels.tasks.prediction.inputs import Input, batches, named_inputs
from msmodels.tasks.prediction.segmentation_files import Segmented, coded, possible_files
from msmodels.threads import thread_map

Model = DissimilarityClassifier | MSSLSegmenter

OK = "ok"
PREDICTIONS, OBJECTS = "predictions.csv", "objects.csv"
KILLS_ALLOWED = 2

_KILLED = "The process was killed repeatedly while it worked on this image, probably for lack of memory."
_one_suspect_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Request:
    """What to do with each input. ``extras`` names what a segmenter writes beside its masks.

    The rows of about ``appearances`` inputs, evenly spread, gain the `TRAITS` by which drift is measured.
    """

    out: OutputFolder
    attempts: Attempts
    reading: ImageReading
    shift: Any = None
    extras: tuple[str, ...] = ()
    min_pixels: int = 1
    appearances: int = 0


@dataclass(frozen=True)
class Predicted:
    """A row for each input, and one for each object found if those were asked for."""

    rows: pd.DataFrame
    objects: pd.DataFrame | None = None

    @property
    def table(self) -> pd.DataFrame:
        """The rows as users see them."""
        return self.rows.drop(columns=list(TRAITS), errors="ignore")


class _Usable(NamedTuple):
    as_read: Picture
    conformed: Picture


def load_image_model(path: Path) -> Model:
    model = load(path)
    if not isinstance(model, Model):
        raise InputError(f"{path} holds a {type(model).__name__}, which takes no images.")
    return coded(model) if isinstance(model, MSSLSegmenter) else model


def plan(entries: Sequence[Entry], model: Model, request: Request) -> list[list[Input]]:
    """Name the inputs, check that their files may be written, and deal them into batches."""
    inputs, out = named_inputs(entries, request.appearances), request.out
    files = [PREDICTIONS, *[OBJECTS] * ("objects" in request.extras)]
    if isinstance(model, MSSLSegmenter):
        files += [file for each in inputs for file in possible_files(each.name, request.extras)]
    elif request.extras:
        raise InputError(f"--{request.extras[0]} is for segmenters, and this model is a classifier.")
    earlier = out.files()
    out.check([*files, *earlier])
    replaced = {(out.path / name).resolve() for name in earlier}
    if replaced and (used := [each.path for each in inputs if each.entry.path.resolve() in replaced]):
        raise InputError(f"This run would delete its own input, {some(used)}. Choose another --out.")
    return list(batches(inputs))


def predict_batch(batch: Sequence[Input], model: Model, request: Request) -> Predicted:
    """An input that fails in any way gets a row whose status says why, and does not stop the others.

    Files are written to the output's staging folder, which the caller holds open until `finish`.
    """
    kills = request.attempts.kills(each.entry for each in batch)
    if any(kills):
        # One at a time, so that another death shows which image is the cause.
        with _one_suspect_at_a_time:
            return joined(
                [
                    _predict_alone(each, model, request)
                    if count < KILLS_ALLOWED
                    else _failed(each, _KILLED, request)
                    for each, count in zip(batch, kills, strict=True)
                ]
            )
    with request.attempts.trying(each.entry for each in batch):
        if isinstance(model, MSSLSegmenter):
            outcomes = thread_map(partial(_outcome, _segment, model, request), batch)
        else:
            together = _outcome(_classify, model, request, batch)
            if isinstance(together, Predicted):
                return together
            outcomes = [together] * len(batch)
    # Memory and temporary space may suffice for an image that has them to itself.
    return joined(
        [
            outcome if isinstance(outcome, Predicted) else _predict_alone(each, model, request)
            for each, outcome in zip(batch, outcomes, strict=True)
        ]
    )


def joined(parts: Sequence[Predicted]) -> Predicted:
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    objects = [part.objects for part in parts if part.objects is not None]
    return Predicted(rows[[*rows.columns.drop("status"), "status"]], pd.concat(objects) if objects else None)


def finish(predicted: Predicted, request: Request, notes: Sequence[str]) -> str:
    """Put this run's files in place of the last one's. If any input failed, raise an error that names it."""
    rows, out = predicted.rows, request.out
    commit(predicted, request)
    problems = rows["status"][rows["status"] != OK]
    summary = f"Predicted {len(rows) - len(problems):,} of {len(rows):,} images: {out.path / PREDICTIONS}"
    if len(problems) and not (request.reading.skip_unreadable and len(problems) < len(rows)):
        raise InputError(*problems.unique(), *notes, summary)
    return "\n".join([*notes, summary])


def commit(predicted: Predicted, request: Request) -> None:
    """Write the tables, and move everything in. ``predictions.csv`` comes last, to mark a complete run."""
    staged = request.out.staged
    if predicted.objects is not None:
        write_csv(in_one_unit(predicted.objects), staged / OBJECTS)
    names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
    write_csv(predicted.table, staged / PREDICTIONS)
    request.out.replace_run([*(name for name in names if PARTIAL_PREFIX not in name), PREDICTIONS])
    request.attempts.forget()


def _predict_alone(each: Input, model: Model, request: Request) -> Predicted:
    with request.attempts.trying([each.entry]):
        if isinstance(model, MSSLSegmenter):
            outcome = _outcome(_segment, model, request, each)
        else:
            outcome = _outcome(_classify, model, request, [each])
    return outcome if isinstance(outcome, Predicted) else _failed(each, outcome, request)


def _outcome(step: Callable[..., Predicted], model: Model, request: Request, inputs: Any) -> Predicted | str:
    """What ``step`` returns, or why it failed. A fault of the settings or the output folder is raised."""
    try:
        return step(inputs, model, request)
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and _is_unwritable(request.out.staged, error):
            raise
        if isinstance(error, MemoryError) or getattr(error, "code", None) == cv2.Error.StsNoMem:
            return "There is not enough memory for this image."
        return f"It could not be predicted ({type(error).__name__}: {' '.join(str(error).split())})."


def _is_unwritable(folder: Path, error: OSError) -> bool:
    return error.errno != errno.ENAMETOOLONG and Path(str(error.filename)).is_relative_to(folder)


def _failed(each: Input, reason: str, request: Request) -> Predicted:
    """The row of an image that failed, which keeps none of its files."""
    for name in possible_files(each.name, request.extras):
        with suppress(OSError):
            (request.out.staged / name).unlink()
    return Predicted(pd.DataFrame({"path": [each.path], "status": printable(f"{each.path}: {reason}")}))


def _read(each: Input, spec: InputSpec, reading: ImageReading) -> _Usable | str:
    """The image, or else why the model cannot take it."""
    try:
        picture = read_entry(each.entry, reading, default_pages=spec.pages)
        with naming(each.path):
            conformed = spec.conform(picture)
            if spec.labelled == "image":
                check_described_size(conformed.pixels.shape)
    except InputError as error:
        return printable(" ".join(error.problems))
    return _Usable(picture, conformed)


def _traits(each: Input, picture: Picture) -> dict[str, float]:
    return dict(zip(TRAITS, appearance(picture.pixels), strict=True)) if each.sampled else {}


def _classify(batch: Sequence[Input], model: DissimilarityClassifier, request: Request) -> Predicted:
    spec = model.expected_input(request.shift)
    images = thread_map(partial(_read, spec=spec, reading=request.reading), batch)
    rows = pd.DataFrame({"path": [each.path for each in batch]})
    if usable := {row: image for row, image in enumerate(images) if isinstance(image, _Usable)}:
        found = model.assess([image.as_read for image in usable.values()], request.shift)
        columns = {"label": found.labels.astype(str)}
        columns |= {
            f"p({name})": column for name, column in zip(model.classes_, found.probabilities.T, strict=True)
        }
        columns |= {"novel": found.novel, "novelty": found.novelty, "shift": pd.array(found.shifts, "Int64")}
        traits = [_traits(batch[row], image.conformed) for row, image in usable.items()]
        rows = rows.join([pd.DataFrame(table, index=list(usable)) for table in (columns, traits)])
    return Predicted(rows.assign(status=[OK if isinstance(image, _Usable) else image for image in images]))


def _segment(each: Input, model: MSSLSegmenter, request: Request) -> Predicted:
    image = _read(each, model.input_, request.reading)
    if isinstance(image, str):
        return Predicted(pd.DataFrame({"path": [each.path], "status": image}))
    picture = image.conformed
    try:
        segmented = Segmented(picture, model, model.segment_conformed(picture, request.shift))
        mask = segmented.write(request.out.staged, each.name, request.extras)
        objects, counts = segmented.objects(request.min_pixels) if "objects" in request.extras else (None, {})
    except InputError as error:
        return _failed(each, " ".join(error.problems), request)
    if objects is not None:
        objects.insert(0, "path", each.path)
    shift = " ".join(f"{shift:g}" for shift in segmented.segmentation.shifts)
    row = {"path": each.path, "mask": mask, "shift": shift, **counts, **_traits(each, picture), "status": OK}
    return Predicted(pd.DataFrame([row]), objects)
