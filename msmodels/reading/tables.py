"""Tables as spreadsheets and scripts save them, read as rows of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from msmodels.errors import InputError
from msmodels.reading.finding.formats import naming_file, printable

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_ENDINGS = {".parquet", ".pq"}
TABLE_ENDINGS = {".csv", ".tsv", ".txt"} | _WORKBOOKS | PARQUET_ENDINGS
SPREADSHEET_ERROR = re.compile(r"#(N/?A|(REF|VALUE|DIV/0|NUM|NULL|SPILL)!|NAME\?)")

# Commas come late because they are also decimal marks, and spaces last because they are everywhere.
_DELIMITERS = "\t;,| "
_SAMPLED_ROWS = 50
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

Rows = dict[int, list[str]]
"""The rows that are not empty, by their number from 1."""


class Table(Rows):
    """Rows, with sentences about how the file was read."""

    def __init__(self, rows: Rows, notes: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.notes = tuple(notes)


class EmptyTableError(InputError):
    """A table has no cells."""


def read_table(path: Path, *, spaced: bool = True, wanted: Callable[[Rows], bool] = bool) -> Table:
    """A CSV, TSV, Excel or Parquet file. Of a workbook, the one visible sheet that is ``wanted``.

    Headers are rows like any other. Every cell is stripped text, so ``007`` and ``NA`` stay as they are.
    Spaces may separate the cells of a text file if ``spaced``, which is unsafe where one column is enough.
    """
    with naming_file(path):
        if path.suffix.lower() in _WORKBOOKS:
            table = _workbook_table(path, wanted)
        elif path.suffix.lower() in PARQUET_ENDINGS:
            table = Table(_numbered(_parquet_rows(path)))
        else:
            table = _text_table(path, _DELIMITERS if spaced else _DELIMITERS.rstrip())
    if not table:
        raise EmptyTableError(f"{path}: The table is empty.")
    return table


def _numbered(rows: Iterable[Iterable[str]]) -> Rows:
    # Files that were joined have a byte-order mark in the middle.
    stripped = ([cell.replace("\0", "").replace("\ufeff", "").strip() for cell in row] for row in rows)
    return {number: row for number, row in enumerate(stripped, 1) if any(row)}


def _text_table(path: Path, delimiters: str) -> Table:
    from charset_normalizer import from_path

    # With no sample to judge by, the library takes a byte-order mark, else valid UTF-8, else Windows-1252.
    text = from_path(path, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if text is None:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    note = (
        f"{printable(path)} is not UTF-8, and is read as Windows-1252. "
        "If its letters look wrong, save it as CSV UTF-8."
    )
    return Table(_numbered(_split(str(text), delimiters)), [note] if text.encoding == "cp1252" else [])


def _split(text: str, delimiters: str) -> Iterable[list[str]]:
    lines = io.StringIO(text, newline="").readlines()

    def split(delimiter: str) -> Iterable[list[str]]:
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def regular_rows(delimiter: str) -> int:
        widths = Counter(map(len, islice(filter(any, split(delimiter)), _SAMPLED_ROWS)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # csv.Sniffer is misled by a title row. A delimiter is one that gives most rows the same width.
    rows = min(_SAMPLED_ROWS, sum(1 for line in lines if line.strip(_DELIMITERS + "\r\n")))
    counts = {delimiter: regular_rows(delimiter) for delimiter in delimiters}
    return split(next((d for d in delimiters if 2 * counts[d] > rows), max(counts, key=counts.__getitem__)))


def _workbook_table(path: Path, wanted: Callable[[Rows], bool]) -> Table:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        visible = {sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible}
        sheets = {}
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            if rows := _numbered(map(_as_text, row) for row in cells):
                sheets[name] = rows
    if not sheets:
        return Table({})
    shown = [name for name in sheets if name in visible]
    if not shown:
        raise InputError(f"Only hidden sheets have cells: {', '.join(map(repr, sheets))}. Unhide one.")
    # If none is wanted, the caller says what the first one lacks.
    chosen, *others = [name for name in shown if wanted(sheets[name])] or shown[:1]
    if any(sheets[name] != sheets[chosen] for name in others):
        raise InputError(
            f"The sheets {', '.join(map(repr, [chosen, *others]))} each hold a table. Put all rows on one "
            "sheet, or hide or delete the sheets that are not meant."
        )
    unused = [repr(name) + " (hidden)" * (name not in visible) for name in sheets if name != chosen]
    note = f"Of {printable(path)}, the sheet {chosen!r} is read, and not {', '.join(unused)}."
    return Table(sheets[chosen], [note] if unused else [])


def _parquet_rows(path: Path) -> Iterable[list[str]]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(path).read()
    columns = [column.to_pylist() for column in table.columns]
    return [table.column_names, *(list(map(_as_text, row)) for row in zip(*columns, strict=True))]


def _as_text(cell: object) -> str:
    """A typed cell as its spreadsheet shows it: Excel stores the label 7 as 7.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)
