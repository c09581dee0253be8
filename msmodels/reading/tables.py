"""Tables as spreadsheets and scripts save them, read as rows of text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from msmodels.errors import InputError
from msmodels.reading.formats import blaming

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_ENDINGS = {".parquet", ".pq"}
TABLE_ENDINGS = {".csv", ".tsv", ".txt"} | _WORKBOOKS | PARQUET_ENDINGS

# Commas come late because they are also decimal marks, and spaces last because they are everywhere.
_DELIMITERS = "\t;,| "
_SAMPLED_ROWS = 50


def read_table(path: Path, *, spaced: bool = True) -> dict[int, list[str]]:
    """The rows of a CSV, TSV, Excel or Parquet file that are not empty, by their number from 1.

    Headers are rows like any other. Every cell is stripped text, so ``007`` and ``NA`` stay as they are.
    Spaces may part the cells of a text file if ``spaced``, which is unsafe where one column is enough.
    """
    with blaming(path):
        if path.suffix.lower() in _WORKBOOKS:
            rows = _workbook_rows(path)
        elif path.suffix.lower() in PARQUET_ENDINGS:
            rows = _parquet_rows(path)
        else:
            rows = _text_rows(path, _DELIMITERS if spaced else _DELIMITERS.rstrip())
        stripped = ([cell.replace("\0", "").strip() for cell in row] for row in rows)
        table = {number: row for number, row in enumerate(stripped, 1) if any(row)}
        if not table:
            raise InputError("The table is empty.")
        return table


def _text_rows(path: Path, delimiters: str) -> Iterable[list[str]]:
    from charset_normalizer import from_path

    text = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    lines = io.StringIO(str(text), newline="").readlines()

    def split(delimiter: str) -> Iterable[list[str]]:
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def regular_rows(delimiter: str) -> int:
        widths = Counter(map(len, islice(filter(any, split(delimiter)), _SAMPLED_ROWS)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # csv.Sniffer is misled by a title row. A delimiter is one that gives most rows the same width.
    rows = min(_SAMPLED_ROWS, sum(1 for line in lines if line.strip(_DELIMITERS + "\r\n")))
    counts = {delimiter: regular_rows(delimiter) for delimiter in delimiters}
    return split(next((d for d in delimiters if 2 * counts[d] > rows), max(counts, key=counts.__getitem__)))


def _workbook_rows(path: Path) -> Iterable[list[str]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        filled = filter(None, (sheet.to_python(skip_empty_area=False) for sheet in sheets))
        return [list(map(_as_text, row)) for row in next(filled, [])]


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
