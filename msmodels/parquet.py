"""Parquet files in users' folders. Arrow is not given their paths, since it takes only those in UTF-8."""

from pathlib import Path

import pandas as pd


def read_parquet(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    with path.open("rb") as stream:
        return pd.read_parquet(stream, columns=columns)
