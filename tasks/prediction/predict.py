"""Applying a model to files, a batch at a time. Nothing here needs Prefect, so ``predict`` starts at once."""

import errno
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import pandas as pd

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.errors import InputError, some
from msmodels.evaluation.drift import TRAITS, appearance
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.large.workspace import Spread, Workspace, working_in
from msmodels.imaging.picture import Picture
from msmodels.model_file.archive import model_file
from msmodels.output_marker import size_and_time
from msmodels.reading.finding.formats import printable
from msmodels.reading.finding.listing import Entry, Listing
from msmodels.reading.finding.parts import with_parts
from msmodels.reading.region import with_regions
from msmodels.reading.settings import ImageReading
from msmodels.tasks.outputs.csv_writing import write_csv
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.prediction.attempts import Attempts
from msmodels.tasks.prediction.inputs import Input, batches, named_inputs
from msmodels.tasks.prediction.kinds import as_asked
from msmodels.tasks.prediction.model import ImageModel, Prediction, PredictOptions
from msmodels.tasks.prediction.resuming import Checkpoint, Tables
from msmodels.threads import thread_map

OK = "ok"
PREDICTIONS = "predictions.csv"
KILLS_ALLOWED = 2

_KILLED = "The process was killed repeatedly while it worked on this image, probably for lack of memory."
_retrying_after_a_kill = threading.Lock()


@dataclass(frozen=True)
class Request:
    """How to read and predict the inputs, and where to write.

    The rows of about ``drift_sample`` inputs, evenly spread, gain the `TRAITS` by which drift is measured.
    ``spread`` shares out the tiles of a large image.
    """

    out: OutputFolder
    attempts: Attempts
    reading: ImageReading
    options: PredictOptions
    drift_sample: int = 0
    spread: Spread | None = None


@dataclass(frozen=True)
class Predicted:
    """A row for each input, and the model's ``other_tables``."""

    rows: pd.DataFrame
    other_tables: Tables

    @property
    def table(self) -> pd.DataFrame:
        """The rows as users see them."""
        return self.rows.drop(columns=list(TRAITS), errors="ignore")


class _Result(NamedTuple):
    """What is kept of an input once its files are written."""

    row: dict[str, Any]
    tables: Tables


def images_in(files: Sequence[Entry], model: ImageModel, request: Request) -> Listing:
    """An entry for each image that the files hold."""
    return with_parts(files, request.reading, model.input_spec(request.options).pages)


def plan(entries: Sequence[Entry], model: ImageModel, request: Request) -> list[list[Input]]:
    """Name the inputs, check that their files may be written, and divide them into batches."""
    out, options = request.out, request.options
    model = as_asked(model, options)
    if options.region:
        entries = with_regions(entries, options.region, request.reading)
    inputs = named_inputs(entries, request.drift_sample)
    image_files = [file for each in inputs for file in model.image_files(each.name, options)]
    earlier = out.files()
    out.check([PREDICTIONS, *model.table_files(options), *image_files, *earlier])
    replaced = {(out.path / name).resolve() for name in earlier}
    read = (path for each in inputs for path in (each.entry.path, each.entry.mask) if path)
    if replaced and (used := [printable(path) for path in dict.fromkeys(read) if path.resolve() in replaced]):
        raise InputError(f"This run would delete its own input, {some(used)}. Choose another --out.")
    return list(batches(inputs))


def predict_batch(batch: Sequence[Input], model: ImageModel, request: Request) -> Tables:
    """An input that fails in any way gets a row whose status says why, and does not stop the others.

    Files are written to the output's staging folder, which the caller holds open until `finish`.
    """
    predictor = _Predictor(as_asked(model, request.options), request)
    kills = request.attempts.kills(each.entry for each in batch)
    if any(kills):
        # One image at a time, so that another kill shows which is the cause.
        with _retrying_after_a_kill:
            results = [
                predictor.alone(each) if count < KILLS_ALLOWED else predictor.failed(each, _KILLED)
                for each, count in zip(batch, kills, strict=True)
            ]
    else:
        results = predictor.together(batch)
    rows = pd.DataFrame([result.row for result in results])
    return {PREDICTIONS: rows} | _concatenated([result.tables for result in results])


def merge(parts: Sequence[Tables], model: ImageModel, options: PredictOptions) -> Predicted:
    """Join the tables of all the batches."""
    model, tables = as_asked(model, options), _concatenated(parts)
    rows = tables.pop(PREDICTIONS)
    others = {file: model.finish_table(file, table) for file, table in tables.items()}
    return Predicted(rows[[*rows.columns.drop("status"), "status"]], others)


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
    for file, table in predicted.other_tables.items():
        write_csv(table, staged / file)
    names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
    write_csv(predicted.table, staged / PREDICTIONS)
    request.out.replace_run([*(name for name in names if PARTIAL_PREFIX not in name), PREDICTIONS])
    request.attempts.clear()


def why_not_predicted(error: Exception) -> str:
    """A sentence for a failure that is not an `InputError`."""
    if is_out_of_memory(error):
        return "There is not enough memory for this image."
    return f"It could not be predicted ({type(error).__name__}: {' '.join(str(error).split())})."


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "code", None) == cv2.Error.StsNoMem


@dataclass(frozen=True)
class _Predictor:
    """Reads, predicts and writes inputs, and turns the failure of one into its status."""

    model: ImageModel
    request: Request

    def together(self, batch: Sequence[Input]) -> list[_Result]:
        groups = [batch] if self.model.batched else [[each] for each in batch]
        with self.request.attempts.trying(each.entry for each in batch):
            outcomes = thread_map(self._try, groups)
        results: list[_Result] = []
        for group, outcome in zip(groups, outcomes, strict=True):
            # Memory and temporary space may suffice for an image that has them to itself.
            results += map(self.alone, group) if isinstance(outcome, str) else outcome
        return results

    def alone(self, each: Input) -> _Result:
        with self.request.attempts.trying([each.entry]):
            outcome = self._try([each])
        return self.failed(each, outcome) if isinstance(outcome, str) else outcome[0]

    def failed(self, each: Input, reason: str) -> _Result:
        """Delete any files that were written for the input, and give it a row with the reason."""
        for file in self.model.image_files(each.name, self.request.options):
            with suppress(OSError):
                path = self.request.out.staged / file
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return _status_only(each, f"{each.path}: {reason}")

    def _try(self, inputs: Sequence[Input]) -> list[_Result] | str:
        """The results, or why there are none. A fault of the settings or the output folder is raised."""
        try:
            return self._predict(inputs)
        except InputError as error:
            if self.model.batched:  # Each image has passed `conform`, so none of them is the cause.
                raise
            return [self.failed(each, " ".join(error.problems)) for each in inputs]
        except Exception as error:
            if isinstance(error, OSError) and _is_unwritable(self.request.out.path, error):
                raise
            return why_not_predicted(error)

    def _predict(self, inputs: Sequence[Input]) -> list[_Result]:
        images = thread_map(self._read, inputs)
        usable = [image for image in images if isinstance(image, Picture)]
        if len(inputs) == 1 and usable and is_lazy(usable[0].pixels):
            return [self._resumed(inputs[0], usable[0])]
        predictions = iter(self.model.predict(usable, self.request.options) if usable else ())
        return [
            _status_only(each, image)
            if isinstance(image, str)
            else self._write(each, image, next(predictions), self.request.out.staged)
            for each, image in zip(inputs, images, strict=True)
        ]

    def _resumed(self, each: Input, picture: Picture) -> _Result:
        """Go on from whatever a killed run has kept of a large image."""
        model, request = self.model, self.request
        classifier = request.options.classifier and size_and_time(model_file(request.options.classifier))
        settings = classifier, request.reading, request.options, each.name, each.sampled
        checkpoint = Checkpoint.of(
            request.attempts.checkpoints(each.entry), each.entry, picture, model.estimator, *settings
        )
        if not checkpoint.is_finished:
            with working_in(Workspace(checkpoint.tiles, request.spread)):
                (prediction,) = model.predict([picture], request.options)
            checkpoint.finish(*self._write(each, picture, prediction, checkpoint.empty_files()))
        return _Result(*checkpoint.restore(request.out.staged))

    def _read(self, each: Input) -> Picture | str:
        """The conformed image, or else why the model cannot take it."""
        try:
            return self.model.read_conformed(each.entry, self.request.reading, self.request.options)
        except InputError as error:
            return " ".join(error.problems)

    def _write(self, each: Input, picture: Picture, prediction: Prediction, folder: Path) -> _Result:
        files = prediction.write(folder, each.name)
        traits = dict(zip(TRAITS, appearance(picture.pixels), strict=True)) if each.sampled else {}
        for table in prediction.tables.values():
            table.insert(0, "path", each.path)
        return _Result(
            {"path": each.path, **files, **prediction.row, **traits, "status": OK}, dict(prediction.tables)
        )


def _status_only(each: Input, status: str) -> _Result:
    return _Result({"path": each.path, "status": printable(status)}, {})


def _concatenated(parts: Sequence[Tables]) -> Tables:
    files = dict.fromkeys(file for part in parts for file in part)
    return {
        file: pd.concat([part[file] for part in parts if file in part], ignore_index=True) for file in files
    }


def _is_unwritable(folder: Path, error: OSError) -> bool:
    return error.errno != errno.ENAMETOOLONG and Path(str(error.filename)).is_relative_to(folder)
