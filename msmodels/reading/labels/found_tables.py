"""The tables in a folder of images. One may give the labels, and every other is reported."""

import os
from collections.abc import Sequence
from pathlib import Path

from msmodels.errors import InputError, some
from msmodels.reading.formats import printable
from msmodels.reading.labels.tables import NoImagesNamedError, NoLabelColumnsError, list_table
from msmodels.reading.listing import Entry, Listing, ListingError, files_note
from msmodels.reading.settings import LabelReading
from msmodels.reading.tables import EmptyTableError

_UNUSED = "These tables are not used"
_TO_USE = "To take the labels from one, give its path as the data."
_BY_LAYOUT = "To take the classes from the folders or the names, pass --class-from folder or name."


def choose_table(
    tables: Sequence[Entry], images: Sequence[Entry], by_layout: Sequence[Entry], reading: LabelReading
) -> Listing:
    """The images as a table labels them, or none if the classes in ``by_layout`` apply.

    A spreadsheet beside the images overrides their folders and names. A .txt file or a table in a subfolder
    is often a list for another program, so it counts only where it contradicts them.
    """
    if not tables:
        return Listing()
    classes = {_absolute_path(entry): entry.label for entry in by_layout}
    # A file that is named after an image, as a.txt beside a.png, is about that image alone.
    stems = {image.path.with_suffix("") for image in images}
    for rank in (
        [table for table in tables if not _is_secondary(table)],
        [table for table in tables if _is_secondary(table) and table.path.with_suffix("") not in stems],
    ):
        read = {table: _labels(table, images, classes, reading) for table in rank}
        if found := {table: entries for table, entries in read.items() if entries}:
            break
    else:
        return Listing([], [f"{note} {_TO_USE}" for note in files_note(_UNUSED, tables)])
    (table, entries), *others = found.items()
    if any(other != entries for _, other in others):
        named = some([str(table.path) for table in found])
        raise InputError(f"There are several tables of labels. Name one of them, or join them: {named}.")
    if "/" in table.name:
        raise InputError(f"{table.path} holds labels. To use it, give its path as the data. {_BY_LAYOUT}")
    notes = [*entries.notes, *left_out_note(table.path, entries, images)]
    if _in_folders(images) and classes and not _agrees(entries, classes):
        notes.append(f"The classes come from {printable(table.path)}, not the folders. {_BY_LAYOUT}")
    return Listing(entries, notes + files_note(_UNUSED, [other for other in tables if other != table]))


def left_out_note(table: Path, entries: Sequence[Entry], images: Sequence[Entry]) -> list[str]:
    named = set(map(_absolute_path, entries))
    missing = [image for image in images if _absolute_path(image) not in named]
    return files_note(f"{printable(table)} has no row for these images, which are left out", missing)


def _labels(
    table: Entry, images: Sequence[Entry], classes: dict[str, str | None], reading: LabelReading
) -> Listing | None:
    """A table's entries, unless it is about something else or adds nothing to the layout's ``classes``."""
    secondary = _is_secondary(table)
    try:
        entries = list_table(table.path, reading, lambda: images)
    except (NoLabelColumnsError, NoImagesNamedError, EmptyTableError):
        return None
    except ListingError as error:
        # An index that is out of date does no harm, if all that it says is what the folders say.
        repeats = (
            classes.get(_absolute_path(entry)) == entry.label and not entry.group for entry in error.entries
        )
        if error.entries and all(repeats) and _in_folders(images):
            return None
        raise ListingError(*error.problems, *[_BY_LAYOUT] * bool(classes), entries=error.entries) from None
    except InputError as error:
        if secondary:
            return None
        raise InputError(*error.problems, *[_BY_LAYOUT] * bool(classes)) from None
    partial = _in_folders(images) and len(entries) < len(images) and not any(entry.group for entry in entries)
    return None if (secondary or partial) and _agrees(entries, classes) else entries


def _agrees(entries: Sequence[Entry], classes: dict[str, str | None]) -> bool:
    """Whether a table divides its images as the layout does, under whatever names."""
    pairs = {(classes.get(_absolute_path(entry)), entry.label) for entry in entries}
    theirs, ours = map(set, zip(*pairs, strict=True))
    return None not in theirs and len(pairs) == len(theirs) == len(ours)


def _in_folders(images: Sequence[Entry]) -> bool:
    return len({image.path.parent for image in images}) > 1


def _is_secondary(table: Entry) -> bool:
    return "/" in table.name or table.path.suffix.lower() == ".txt"


def _absolute_path(entry: Entry) -> str:
    return os.path.normcase(os.path.abspath(entry.path))  # noqa: PTH100
