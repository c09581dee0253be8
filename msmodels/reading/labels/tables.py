"""Tables of path, label and optional group, and which of those in a folder gives the labels."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from msmodels.errors import InputError, some
from msmodels.reading.finding.formats import has_image_ending, printable, raise_if_transient
from msmodels.reading.finding.listing import (
    Entry,
    Listing,
    ListingError,
    display_name,
    files_note,
    with_groups,
    with_unique_names,
)
from msmodels.reading.settings import LabelReading
from msmodels.reading.tables import SPREADSHEET_ERROR, EmptyTableError, Rows, read_table

# Headers in order of preference, as `_plain` spells them.
_PATH_HEADERS = "path filepath imagepath imgpath filename file imagefile imagename image img imageid id name"
_LABEL_HEADERS = "label class classname labelname classlabel category target labels classid"
_GROUP_HEADERS = "group groups groupid"

_MARKS = {"": False, "0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
_ABSOLUTE = re.compile(r"([A-Za-z]:|file:|~)?/")

_UNUSED = "These tables are not used"
_TO_USE = "To take the labels from one, give its path as the data."
_BY_LAYOUT = "To take the classes from the folders or the names, pass --class-from folder or name."


class NoLabelColumnsError(InputError):
    """A table is about something else."""


class NoImagesNamedError(ListingError):
    """A table has the columns of a table of labels, but its rows are not about images."""


def list_table(table: Path, reading: LabelReading, images: Callable[[], Sequence[Entry]]) -> Listing:
    """The images that a table names, by paths from its folder or by the ends of the names of ``images``."""
    cells_by_row = read_table(table, wanted=lambda rows: _has_columns(table, rows, reading))
    header, rows = _split_header(table, cells_by_row, reading)
    path_at, label_at = _column(header, _PATH_HEADERS), _label_column(header, reading)
    named_group_at = _column(header, _plain(reading.groups or ""))
    group_at = named_group_at if reading.groups else _column(header, _GROUP_HEADERS)
    for at in {path_at, label_at, group_at}:
        if at is not None and header.count(header[at]) > 1:
            raise InputError(f"{table} has more than one column named {header[at]!r}.")

    locate = _locator(table.parent, images)
    entries, problems, rows_of_images = [], [], 0
    full_paths: dict[Path, str] = {}
    for number, row in rows.items():
        cells: dict[int | None, str] = dict(enumerate(row))
        name = cells.get(path_at, "").replace("\\", "/").removeprefix("./")
        label, group = (display_name(" ".join(cells.get(at, "").split())) for at in (label_at, group_at))
        place = f"{table}, row {number}"
        paths = locate(name) if name else []
        rows_of_images += bool(paths) or has_image_ending(name)
        if any(row[len(header) :]):
            problems.append(f"{place} has more cells than the header. Put quotes around cells with commas.")
        elif not name or not label or SPREADSHEET_ERROR.fullmatch(label):
            problems.append(f"{place} has no {'label' if name else 'path'}: {some([c for c in row if c])}.")
        elif len(paths) == 1 and _ABSOLUTE.match(name) and full_paths.setdefault(paths[0], name) != name:
            problems.append(f"{place}: {name} and {full_paths[paths[0]]} would both be {paths[0]}.")
        elif len(paths) == 1:
            entries.append(Entry(paths[0], name, label, group or None))
        elif paths:
            problems.append(f"{place}: {name} could be {some([str(path) for path in paths])}.")
        elif reading.skip_unreadable:
            entries.append(Entry(table.parent / name, name, label, group or None))
        else:
            problems.append(f"{place}: {table.parent / name} does not exist.")
    # Any prose or log can be saved as .txt, and may mention an image.
    if rows_of_images <= (len(rows) // 2 if table.suffix.lower() == ".txt" and problems else 0):
        raise NoImagesNamedError(*problems or [f"{table} has no rows that name an image."], entries=entries)
    if problems:
        raise ListingError(*problems, entries=entries)
    entries = sorted(dict.fromkeys(entries), key=lambda entry: (display_name(entry.name), entry.label))
    entries = with_groups(with_unique_names(entries), reading.groups if group_at is None else None)
    moved = [f"{name} is {printable(path)}" for path, name in full_paths.items() if Path(name) != path]
    notes = [f"The table's paths do not exist here, and are matched by their ends: {some(moved, 2)}."]
    return Listing(entries, [*cells_by_row.notes, *notes * bool(moved)])


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _column(header: list[str], names: str) -> int | None:
    return next((header.index(name) for name in names.split() if name in header), None)


def _label_column(header: list[str], reading: LabelReading) -> int | None:
    return _column(header, _plain(reading.class_from) if reading.class_from else _LABEL_HEADERS)


def _has_columns(table: Path, rows: Rows, reading: LabelReading) -> bool:
    try:
        return bool(_split_header(table, rows, reading)[1])
    except NoLabelColumnsError:
        return False


def _split_header(table: Path, rows: Rows, reading: LabelReading) -> tuple[list[str], Rows]:
    """The header in plain spelling, and the rows below it. Titles above it and repeats of it are dropped."""
    for start, row in rows.items():
        header = list(map(_plain, row))
        if _column(header, _PATH_HEADERS) is not None and _label_column(header, reading) is not None:
            return header, {
                number: cells for number, cells in rows.items() if number > start and cells != row
            }
        if not reading.class_from and (converted := _from_class_columns(table, rows, start)):
            return converted
        if any(map(has_image_ending, row)):
            return _header_by_content(table, rows, start, reading)
    raise NoLabelColumnsError(_no_columns(table, next(iter(rows.values())), reading))


def _from_class_columns(table: Path, rows: Rows, start: int) -> tuple[list[str], Rows] | None:
    """A table with a column of ones and zeros for each class, as one of path, label and group."""
    names = rows[start]
    header = list(map(_plain, names))
    path_at, group_at = _column(header, _PATH_HEADERS), _column(header, _GROUP_HEADERS)
    if path_at is None:
        return None
    body = {number: dict(enumerate(row)) for number, row in rows.items() if number > start and row != names}
    columns = [
        at
        for at, name in enumerate(names)
        if name
        and at not in (path_at, group_at)
        and all(cells.get(at, "").strip().lower() in _MARKS for cells in body.values())
    ]
    marked = {
        number: [names[at] for at in columns if _MARKS[cells.get(at, "").strip().lower()]]
        for number, cells in body.items()
    }
    unclear = {number: found for number, found in marked.items() if len(found) != 1}
    if len({found[0] for found in marked.values() if found}) < 2 or 2 * len(unclear) >= len(body):
        return None
    if unclear:
        raise ListingError(
            *(
                f"{table}, row {number} marks {some(found) or 'no class'}, but an image has one class."
                for number, found in unclear.items()
            )
        )
    kept = {"path": path_at} | ({} if group_at is None else {header[group_at]: group_at})
    return ["label", *kept], {
        number: [*marked[number], *(cells.get(at, "") for at in kept.values())]
        for number, cells in body.items()
    }


def _header_by_content(table: Path, rows: Rows, start: int, reading: LabelReading) -> tuple[list[str], Rows]:
    """Without known headers, the path column is the one with image names, and a lone other is the label."""
    first = rows[start]
    above = [row for number, row in rows.items() if number < start and len(row) == len(first)]
    header = list(map(_plain, above[-1])) if above else [""] * len(first)
    path_at = next(at for at, cell in enumerate(first) if has_image_ending(cell))
    header[path_at] = "path"
    taken = (path_at, _column(header, _GROUP_HEADERS))
    body = {number: row for number, row in rows.items() if number >= start}
    filled = Counter(at for row in body.values() for at, cell in enumerate(row) if cell)
    others = [at for at, cell in enumerate(first) if at not in taken and (cell or 2 * filled[at] > len(body))]
    if len(others) == 1 and not reading.class_from and not has_image_ending(first[others[0]]):
        header[others[0]] = "label"
    if _label_column(header, reading) is None:
        raise NoLabelColumnsError(_no_columns(table, above[-1] if above else first, reading))
    return header, body


def _no_columns(table: Path, row: list[str], reading: LabelReading) -> str:
    return (
        f"{table} needs columns named 'path' and {reading.class_from or 'label'!r}, but has "
        f"{some([repr(cell[:40]) for cell in row], 8)}. --class-from names another column for the label."
    )


def _locator(folder: Path, images: Callable[[], Sequence[Entry]]) -> Callable[[str], list[Path]]:
    """The files that a cell can mean. Tables often leave out the images' folder or the file's ending.

    A full path that does not exist is from another machine, and is matched by the longest end that does.
    """

    @cache
    def by_tail() -> dict[str, list[Path]]:
        tails = defaultdict(list)
        for entry in images():
            parts = display_name(entry.name).casefold().split("/")
            for tail in ("/".join(parts[start:]) for start in range(len(parts))):
                for spelling in {tail, tail.removesuffix(entry.path.suffix.casefold())}:
                    tails[spelling].append(entry.path)
        return tails

    def locate(name: str) -> list[Path]:
        try:
            exact = (folder / spelling for spelling in (name, display_name(name)))
            if path := next(filter(Path.is_file, exact), None):
                return [path]
            parts = display_name(name).casefold().split("/")
            tails = ("/".join(parts[start:]) for start in range(len(parts) if _ABSOLUTE.match(name) else 1))
            return next(filter(None, map(by_tail().get, tails)), [])
        except OSError as error:
            raise_if_transient(error)
            return []

    return locate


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
