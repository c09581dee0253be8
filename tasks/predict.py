"""Applying a model to files, a batch at a time. Nothing here needs Prefect, so ``predict`` starts at once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from msmodels.atomic import replacing
from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.errors import InputError
from msmodels.model_file.models import load
from msmodels.output_marker import output_owners
from msmodels.reading.images import Picture, read_entry
from msmodels.reading.listing import Entry, display_name
from msmodels.reading.runs import file_size
from msmodels.reading.settings import ImageReading
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.segmentation_files import Segmented, coded, possible_files
from msmodels.threads import thread_map

Model = DissimilarityClassifier | MSSLSegmenter

OK = "ok"
PREDICTIONS, OBJECTS = "predictions.csv", "objects.csv"
BATCH_BYTES = 2**24
BATCH_FILES = 1024

_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Input:
    """An image, and the NAME of the files that are written for it."""

    entry: Entry
    name: str

    @property
    def path(self) -> str:
        row = "" if self.entry.index is None else f"#{self.entry.index}"
        return display_name(f"{self.entry.path}{row}")


@dataclass(frozen=True)
class Request:
    """What to do with each input. ``extras`` names what a segmenter writes beside its masks."""

    out: OutputFolder
    reading: ImageReading
    shift: Any = None
    extras: tuple[str, ...] = ()
    min_pixels: int = 1


@dataclass(frozen=True)
class Predicted:
    """A row for each input, and one for each object found if those were asked for."""

    rows: pd.DataFrame
    objects: pd.DataFrame | None = None


def load_image_model(path: Path) -> Model:
    model = load(path)
    if not isinstance(model, Model):
        raise InputError(f"{path} holds a {type(model).__name__}, which takes no images.")
    return coded(model) if isinstance(model, MSSLSegmenter) else model


def plan(entries: Sequence[Entry], model: Model, request: Request) -> list[list[Input]]:
    """Name the inputs, claim their files, and deal them into batches that fit in memory."""
    inputs = list(map(Input, entries, output_names(entries)))
    files = [PREDICTIONS, *[OBJECTS] * ("objects" in request.extras)]
    if isinstance(model, MSSLSegmenter):
        files += [file for each in inputs for file in possible_files(each.name, request.extras)]
    elif request.extras:
        raise InputError(f"--{request.extras[0]} is for segmenters, and this model is a classifier.")
    request.out.claim(files)
    return list(_batches(inputs))


def predict_batch(batch: Sequence[Input], model: Model, request: Request) -> Predicted:
    """An input that cannot be used gets a row whose status says why, and does not stop the others."""
    if isinstance(model, MSSLSegmenter):
        return joined(thread_map(lambda each: _segment(each, model, request), batch))
    pictures = thread_map(lambda each: _usable_picture(each, model, request), batch)
    rows = pd.DataFrame({"path": [each.path for each in batch]})
    if usable := {
        row: picture.pixels for row, picture in enumerate(pictures) if isinstance(picture, Picture)
    }:
        found = model.assess(list(usable.values()), request.shift)
        columns = {"label": found.labels.astype(str)}
        columns |= {
            f"p({name})": column for name, column in zip(model.classes_, found.probabilities.T, strict=True)
        }
        columns |= {"novel": found.novel, "novelty": found.novelty, "shift": pd.array(found.shifts, "Int64")}
        rows = rows.join(pd.DataFrame(columns, index=list(usable)))
    return Predicted(
        rows.assign(status=[OK if isinstance(picture, Picture) else picture for picture in pictures])
    )


def joined(parts: Sequence[Predicted]) -> Predicted:
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    objects = [part.objects for part in parts if part.objects is not None]
    return Predicted(rows[[*rows.columns.drop("status"), "status"]], pd.concat(objects) if objects else None)


def finish(predicted: Predicted, request: Request) -> str:
    """Write the tables and sum them up. If any input failed, raise an error that lists those."""
    rows, out = predicted.rows, request.out
    write_csv(rows, out.path / PREDICTIONS)
    if predicted.objects is not None:
        write_csv(predicted.objects, out.path / OBJECTS)
    else:  # An earlier run's objects would pass for those of these predictions.
        out.keep_only(output_owners(out.path).keys() - {OBJECTS})
    out.release_unwritten()
    problems = rows["status"][rows["status"] != OK]
    summary = f"Predicted {len(rows) - len(problems):,} of {len(rows):,} images: {out.path / PREDICTIONS}"
    if len(problems) and not (request.reading.skip_unreadable and len(problems) < len(rows)):
        raise InputError(*problems.unique(), summary)
    return summary


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    formula = re.compile(r"^(?![+-]?[\d.]*$)(?=[=+\-@\t\r])")
    texts = {name: table[name].str.replace(formula, "'", regex=True) for name in table.select_dtypes("str")}
    with replacing(path) as partial:
        table.assign(**texts).to_csv(partial, index=False, float_format="%.7g")


def output_names(entries: Sequence[Entry]) -> list[str]:
    """Each file's stem. Those that would collide, even in capitals only, gain their folders and endings."""
    stems = [
        PurePosixPath(entry.name).stem + ("" if entry.index is None else f"-{entry.index}")
        for entry in entries
    ]
    uses = Counter(stem.casefold() for stem in stems)
    taken = {stem for stem, count in uses.items() if count == 1}
    names = []
    for entry, stem in zip(entries, stems, strict=True):
        name = stem
        if uses[stem.casefold()] > 1:
            base = re.sub(r"[/.]", "_", entry.name).encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
            name = next(
                name
                for n in range(len(entries) + 1)
                if (name := base + f"-{n + 1}" * bool(n)).casefold() not in taken
            )
            taken.add(name.casefold())
        names.append(name)
    return names


def _batches(inputs: Sequence[Input]) -> Iterator[list[Input]]:
    """A large file is a batch of its own, so that it gets every core and shares memory with no other."""
    batch: list[Input] = []
    total = 0
    for each in inputs:
        size = file_size(each.entry)
        if batch and (total + size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, total = [], 0
        batch.append(each)
        total += size
    yield batch


def _usable_picture(each: Input, model: Model, request: Request) -> Picture | str:
    """The picture, or else why the model cannot take it."""
    try:
        picture = read_entry(each.entry, request.reading)
    except InputError as error:
        return " ".join(error.problems)
    segmenter = isinstance(model, MSSLSegmenter)
    if picture.pixels.ndim - 1 != (model.model_.geometry.ndim if segmenter else 2):
        kind = "a volume" if picture.pixels.ndim == 4 else "a flat image"
        return f"{each.path} is {kind}, and the model's training images were not."
    try:
        (model.model_.normalization if segmenter else model.normalization_).conform(picture.pixels)
    except InputError as error:
        return f"{each.path}: {error}"
    return picture


def _segment(each: Input, model: MSSLSegmenter, request: Request) -> Predicted:
    picture = _usable_picture(each, model, request)
    if isinstance(picture, str):
        for earlier in possible_files(each.name, request.extras):
            (request.out.path / earlier).unlink(missing_ok=True)
        return Predicted(pd.DataFrame({"path": [each.path], "status": picture}))
    segmentation = model.segment(picture.pixels, picture.spacing, request.shift)
    segmented = Segmented(picture, model, segmentation)
    row = {
        "path": each.path,
        "mask": segmented.write(request.out.path, each.name, request.extras),
        "shift": " ".join(f"{shift:g}" for shift in segmentation.shifts),
        "status": OK,
    }
    if "objects" not in request.extras:
        return Predicted(pd.DataFrame([row]))
    objects, counts = segmented.objects(request.min_pixels)
    objects.insert(0, "path", each.path)
    return Predicted(pd.DataFrame([row | counts]), objects)
