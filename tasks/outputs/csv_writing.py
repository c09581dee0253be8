"""Tables that hold users' text, as CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from msmodels.atomic import replacing

_FORMULA = re.compile(r"[=+\-@\t\r\n]")
# A sign before plain words, as in +ve, or signs alone, as in -/-, can call no function and no program.
_SIGNED_NAME = re.compile(r"[+-][\w .]*|[+\-/]+")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(csv_bytes(table))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    columns = table.select_dtypes(["str", "object"])
    texts = {name: table[name].map(_as_text, na_action="ignore") for name in columns}
    # The writer quotes only the characters of its own line ending, so it gets both, and one is taken out.
    text = table.assign(**texts).to_csv(index=False, float_format="%.7g", lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r', r"\1", text).encode()


def _as_text(value: object) -> object:
    runs = isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NAME.fullmatch(value)
    return f"'{value}" if runs else value
