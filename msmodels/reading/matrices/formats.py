"""Matrices as pandas, R, spreadsheets and MATLAB save them. Call these inside `naming_file`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from msmodels.errors import InputError, some
from msmodels.imaging.limits import MAX_MATRIX_CELLS
from msmodels.reading.tables import SPREADSHEET_ERROR

Names = tuple[str, ...] | None
LABEL_HEADER = re.compile(r"labels?|class(es)?|category|target", re.IGNORECASE)

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)|#?n/?a|", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Matrix:
    """Dissimilarities, (rows, columns) or (rows, columns, scales), with what the files say of the objects."""

    values: np.ndarray
    rows: Names = None
    columns: Names = None
    labels: Names = None
    notes: tuple[str, ...] = ()


def check_cells(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_MATRIX_CELLS:
        raise InputError(f"The matrix has {math.prod(shape):,} cells, and the limit is {MAX_MATRIX_CELLS:,}.")


def has_numbers(table: dict[int, list[str]]) -> bool:
    """Whether a sheet could be a matrix rather than notes or labels: several rows hold three numbers."""
    counts = (sum(1 for cell in row if cell and _NUMBER.fullmatch(cell)) for row in table.values())
    return len(list(islice((count for count in counts if count > 2), 2))) == 2


def from_cells(table: dict[int, list[str]]) -> Matrix:
    """A table of numbers, with or without a title, a header, a column of names and a column of labels."""
    rows = _without_margins(table)
    first, *body = rows.values()
    width = len(body[-1]) if body else len(first)
    if len(first) == width - 1 and len(body) > 1:
        first = ["", *first]  # R writes no cell above the names.
    for number, row in list(rows.items())[1:]:
        if len(row) != len(first):
            raise InputError(f"Row {number} has {len(row)} cells, but the first has {len(first)}.")

    first, *body = _with_names_first([first, *body])
    side = [row[0] for row in body]
    named_rows = _is_text(side)
    # Numbers can be names too, but a blank first cell alone may only be a missing value.
    numbered = set(side) == set(first[1:]) or _is_counting(first[1:])
    heading = _is_text(first[:1]) and not SPREADSHEET_ERROR.fullmatch(first[0])
    has_corner = (not first[0] or heading) and (numbered or (named_rows and not first[0]))
    counted = _is_counting(first[named_rows:]) and len(body) == width - named_rows
    if not body or not (has_corner or counted or _is_text(first[1:])):
        return _from_columns(None, list(zip(first, *body, strict=True)), named_rows)
    labelled = any(map(LABEL_HEADER.fullmatch, first))
    named_rows |= has_corner or not first[0] or width - labelled == len(body) + 1
    return _from_columns(first, list(zip(*body, strict=True)), named_rows)


def from_parquet(path: Path) -> Matrix:
    import pandas as pd
    import pyarrow.parquet

    from msmodels.parquet import read_parquet

    with path.open("rb") as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
    check_cells((metadata.num_rows, metadata.num_columns))
    frame = read_parquet(path).rename(columns=str)
    label = next(filter(LABEL_HEADER.fullmatch, frame.columns), None)
    labels = tuple(map(str, frame.pop(label))) if label else None
    if not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
        frame = frame.set_index(frame.columns[0])
    return _named(frame.to_numpy(float), tuple(map(str, frame.index)), tuple(frame.columns), labels)


def from_matlab(path: Path) -> Matrix:
    """The one matrix in a file: a plain one, or a PRTools data set with its labels."""
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        raise InputError("The file is in MATLAB's version 7.3 format. Save it with -v7.")
    for _, shape, _ in scipy.io.whosmat(path):
        check_cells(shape)
    found = {}
    for name, value in scipy.io.loadmat(path).items():
        if not isinstance(value, np.ndarray):
            continue
        if "data" in (value.dtype.names or ()):
            found[name] = Matrix(value.flat[0]["data"], labels=_prtools_labels(value.flat[0]))
        elif value.dtype.kind in "buif" and min(value.shape) > 1:
            found[name] = Matrix(value)
    if len(found) != 1:
        raise InputError(f"The file needs to hold one matrix, but holds {some(list(found)) or 'none'}.")
    return next(iter(found.values()))


def _prtools_labels(dataset: np.void) -> Names:
    """``nlab`` counts from 1 into ``lablist``; since PRTools 4.1 both may hold several labellings."""
    if not {"nlab", "lablist"} <= set(dataset.dtype.names or ()):
        return None
    names, numbers = dataset["lablist"], dataset["nlab"]
    if names.dtype == object and names.ndim == 2 and names.shape[1] > 1:
        current = int(names[-1, 1].item()) - 1
        names, numbers = names[current, 0], numbers[:, current]
    if not numbers.size or numbers.min() < 1:
        return None
    texts = [np.asarray(name).item() for name in names.ravel()]
    texts = [f"{text:g}" if isinstance(text, float) else str(text).strip() for text in texts]
    return tuple(texts[int(number) - 1] for number in numbers.ravel())


def _without_margins(table: dict[int, list[str]]) -> dict[int, list[str]]:
    """Drop a title or footnote, which is a lone cell, and the empty columns on either side."""
    filled = {number: len(row) - row.count("") for number, row in table.items()}
    usual = Counter(filled.values()).most_common()[-1 if len(table) == 2 else 0][0]
    rows = {
        n: row
        for n, row in table.items()
        if usual == 1 or filled[n] > 1 or not _is_text(list(filter(None, row)))
    }
    start = min(next(at for at, cell in enumerate(row) if cell) for row in rows.values())
    end = max(len(row) - next(at for at, cell in enumerate(reversed(row)) if cell) for row in rows.values())
    return {number: row[start:end] for number, row in rows.items()}


def _with_names_first(rows: list[list[str]]) -> list[list[str]]:
    """A column that repeats the words of the header holds the names, wherever it stands."""
    header = set(rows[0])
    for at, (top, *cells) in enumerate(zip(*rows, strict=True)):
        if header.issuperset(cells) and _is_text(cells) and not LABEL_HEADER.fullmatch(top):
            return [[row[at], *row[:at], *row[at + 1 :]] for row in rows]
    return rows


def _from_columns(header: list[str] | None, columns: list[tuple[str, ...]], named_rows: bool) -> Matrix:
    labels = None
    if header and (label := next(filter(LABEL_HEADER.fullmatch, header), None)):
        at = header.index(label)
        labels, header = columns.pop(at), header[:at] + header[at + 1 :]
        named_rows = named_rows if at else len(columns) == len(labels) + 1
    rows = columns.pop(0) if named_rows else None
    return _named(_numbers(columns).T, rows, tuple(header[named_rows:]) if header else None, labels)


def _numbers(columns: list[tuple[str, ...]]) -> np.ndarray:
    try:
        return np.array(columns, np.float64)
    except ValueError:
        cells = [cell for column in columns for cell in column]
    if words := [repr(cell[:40]) for cell in cells if not _NUMBER.fullmatch(cell)]:
        raise InputError(
            f"Some cells are not plain numbers: {some(list(dict.fromkeys(words)))}. Write numbers without "
            "units or thousands separators, and keep only a header, a column of names and one named 'label'."
        )
    commas = [cell for cell in cells if "," in cell]
    if commas and (all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell for cell in cells)):
        raise InputError(
            f"The comma in {commas[0]} could mark decimals or thousands. Write decimals with a point."
        )
    numbers = [float(cell.replace(",", ".")) if any(map(str.isdigit, cell)) else math.nan for cell in cells]
    return np.reshape(numbers, (len(columns), -1))


def _is_text(cells: Sequence[str]) -> bool:
    return 2 * sum(not _NUMBER.fullmatch(cell) for cell in cells) > len(cells)


def _is_counting(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas or R give by default."""
    made_up = (("", 0), ("", 1), ("V", 1), ("X", 1))
    return any(list(names) == [f"{mark}{n + start}" for n in range(len(names))] for mark, start in made_up)


def _named(values: np.ndarray, rows: Names, columns: Names, labels: Names) -> Matrix:
    """Default names, such as 0, 1, 2, are dropped unless the other axis has them in another order."""
    if not (rows and columns and rows != columns and set(rows) == set(columns)):
        rows, columns = (None if names is None or _is_counting(names) else names for names in (rows, columns))
    return Matrix(values, rows, columns, labels)
