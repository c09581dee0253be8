"""Dissimilarity matrices that were computed elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from msmodels.errors import InputError, collecting, some
from msmodels.reading.finding.formats import naming_file
from msmodels.reading.labels.spellings import one_spelling, spelling_notes
from msmodels.reading.matrices.formats import (
    LABEL_HEADER,
    Matrix,
    Names,
    check_cells,
    from_cells,
    from_matlab,
    from_parquet,
    has_numbers,
)
from msmodels.reading.tables import PARQUET_ENDINGS, SPREADSHEET_ERROR, Table, read_table


def read_matrix(path: str | Path) -> Matrix:
    """A Parquet, CSV, Excel, ``.npy`` or ``.mat`` file of finite, non-negative values. Asymmetry is fine."""
    path = Path(path)
    suffix = path.suffix.lower()
    table = None if suffix in {".npy", ".mat", *PARQUET_ENDINGS} else read_table(path, wanted=has_numbers)
    with naming_file(path):
        if table is not None:
            matrix = replace(from_cells(table), notes=table.notes)
        elif suffix == ".npy":
            matrix = Matrix(np.load(path, mmap_mode="r"))
        else:
            matrix = from_matlab(path) if suffix == ".mat" else from_parquet(path)
        return _checked(matrix)


def read_stack(paths: Sequence[str | Path], labels: str | Path | None = None) -> Matrix:
    """Square matrices, one a scale, as (n, n, scales) with a label for each object.

    ``labels`` is a table with a label for each object, in order or beside its name. It can be left out if
    a matrix carries its own. Objects that have names are matched by them, in the first matrix's row order.
    """
    matrices = {}
    problems: list[str] = []
    for path in paths:
        with collecting(problems):
            matrices[Path(path)] = _square(Path(path))
    if problems or not matrices:
        raise InputError(*problems or ["There are no matrices."])

    first_path, first = next(iter(matrices.items()))
    layers, own_labels = [], set()
    for path, matrix in matrices.items():
        if len(matrix.values) != len(first.values):
            problems.append(
                f"{path} has {len(matrix.values)} objects, but {first_path} has {len(first.values)}."
            )
        elif matrix.rows and first.rows and (odd := set(matrix.rows) ^ set(first.rows)):
            problems.append(f"{path} and {first_path} are about different objects: {some(sorted(odd))}.")
        else:
            order = _order(matrix.rows, first.rows, len(matrix.values))
            layers.append(np.atleast_3d(matrix.values[np.ix_(order, order)]))
            own_labels |= {tuple(matrix.labels[at] for at in order)} if matrix.labels else set()
    if len(own_labels) > 1:
        problems.append("The matrices carry different labels, so their objects are not in one order.")
    if labels is None and not own_labels:
        problems.append(f"{first_path} carries no labels. Give a table with a label for each object.")
    if problems:
        raise InputError(*problems)
    notes = [note for matrix in matrices.values() for note in matrix.notes]
    if labels is None:
        found = own_labels.pop()
    else:
        count = len(first.values)
        table = read_table(
            Path(labels), spaced=False, wanted=lambda rows: len(rows) >= count and not has_numbers(rows)
        )
        found = _labels_in(table, Path(labels), first.rows, count)
        notes += table.notes
    spelling = one_spelling(found)
    found = tuple(spelling[label] for label in found)
    return Matrix(
        np.concatenate(layers, axis=2), first.rows, first.rows, found, (*notes, *spelling_notes(spelling))
    )


def _square(path: Path) -> Matrix:
    """A matrix whose columns are its rows, in the same order."""
    matrix = read_matrix(path)
    rows, columns = matrix.values.shape[:2]
    if rows != columns:
        raise InputError(
            f"{path} has {rows} rows and {columns} columns, but needs one of each for every object."
        )
    names = matrix.rows or matrix.columns
    if names and len(set(names)) < len(names):
        if matrix.rows and matrix.columns and matrix.rows != matrix.columns:
            raise InputError(f"{path} repeats names, and its rows and columns are not in the same order.")
        return replace(matrix, rows=None, columns=None)
    if matrix.rows and matrix.columns and (odd := set(matrix.rows) ^ set(matrix.columns)):
        raise InputError(f"{path} has rows and columns for different objects: {some(sorted(odd))}.")
    return replace(
        matrix, values=matrix.values[:, _order(matrix.columns, names, rows)], rows=names, columns=names
    )


def _order(names: Names, wanted: Names, count: int) -> list[int]:
    if not names or not wanted:
        return list(range(count))
    places = {name: at for at, name in enumerate(names)}
    return [places[name] for name in wanted]


def _checked(matrix: Matrix) -> Matrix:
    values = matrix.values
    check_cells(values.shape)
    if values.ndim not in (2, 3) or values.dtype.kind not in "buif" or not values.size:
        raise InputError(f"An array of {values.dtype} with the shape {values.shape} is not a matrix.")
    values = np.array(values, np.float32 if values.dtype == np.float32 else np.float64)
    problems = []
    for fault, wrong in (("missing or infinite", ~np.isfinite(values)), ("negative", values < 0)):
        if wrong.any():
            row, column = np.unravel_index(wrong.argmax(), wrong.shape)[:2]
            problems.append(
                f"Dissimilarities cannot be {fault}, but {wrong.sum():,} of these are. The first is in row "
                f"{matrix.rows[row] if matrix.rows else row + 1}, "
                f"column {matrix.columns[column] if matrix.columns else column + 1}."
            )
    if problems:
        raise InputError(*problems)
    return replace(matrix, values=values)


def _labels_in(table: Table, path: Path, names: Names, count: int) -> tuple[str, ...]:
    """A label for each object: by name if the table and the matrices both have names, or else in order."""
    rows = list(table.values())
    start = next((at for at, row in enumerate(rows) if any(map(LABEL_HEADER.fullmatch, row))), None)
    if start is None:
        column = -1
        # An unknown header is recognised as one row too many, whose label no object has.
        if len(rows) == count + 1 and all(row[-1] != rows[0][-1] for row in rows[1:]):
            rows = rows[1:]
    else:
        column = next(at for at, cell in enumerate(rows[start]) if LABEL_HEADER.fullmatch(cell))
        rows = rows[start + 1 :]
    if len(rows) != count:
        raise InputError(f"{path} has {len(rows)} labels, but the matrices have {count} objects.")
    labels = [row[column] if column < len(row) else "" for row in rows]
    for number, label in enumerate(labels, 1):
        if not label or SPREADSHEET_ERROR.fullmatch(label):
            raise InputError(f"{path} has no label for object {number}.")
    # A column of names still counts when one of them is repeated or blank, or the order would decide.
    others = [
        cells
        for cells in zip(*rows, strict=False)
        if list(cells) != labels
        and (len(set(cells)) == count or 2 * len(set(cells) & set(names or ())) > count)
    ]
    if not names or not others:
        return tuple(labels)
    keys = max(others, key=lambda cells: len(set(cells) & set(names)))
    if missing := sorted(set(names) - set(keys)):
        raise InputError(f"{path} has no label for {some(missing)}.")
    return tuple(labels[at] for at in _order(keys, names, count))
