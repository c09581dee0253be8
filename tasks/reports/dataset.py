"""How a data set was read, as a few small tables and sentences."""

from collections import defaultdict
from math import prod
from typing import Any

import pandas as pd

from msmodels.reading.datasets import Dataset
from msmodels.reading.finding.listing import display_name


def overview(dataset: Dataset[Any], table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """What was understood, by caption."""
    shapes = defaultdict(list)
    for sample in dataset.samples:
        shapes[sample.shape[-1], sample.dtype].append(sample.shape[:-1])
    pixels = [
        (
            len(found),
            "ZYX"[-len(found[0]) :],
            channels,
            dtype,
            *("×".join(map(str, end(found, key=prod)[::-1])) for end in (min, max)),
        )
        for (channels, dtype), found in sorted(shapes.items())
    ]
    tables = {
        "Pixels.": pd.DataFrame(pixels, columns=["images", "axes", "channels", "type", "smallest", "largest"])
    }
    if dataset.coding is None:
        classes = table.groupby("label", as_index=False).agg(
            images=("name", "size"), groups=("group", "nunique")
        )
        return tables | {"Classes.": classes.rename(columns={"label": "class"})}
    values = pd.DataFrame(dataset.mask_values, columns=["mask value", "share", "read as"])
    return tables | {"How the masks' values were read.": values}


def notes(dataset: Dataset[Any]) -> tuple[str, ...]:
    return (*dataset.notes, *(f"Skipped: {skipped.problem}" for skipped in dataset.skipped))


def file_paths(dataset: Dataset[Any], table: pd.DataFrame) -> pd.DataFrame:
    """Where each row's files lie. That is not in the manifest, so moving a data set recomputes nothing."""
    samples = {sample.name: sample for sample in dataset.samples}
    columns = ["path", "mask_path"] if dataset.coding else ["path"]
    return pd.DataFrame(
        {column: [_text(getattr(samples[name], column)) for name in table["name"]] for column in columns}
    )


def _text(path: object) -> str | None:
    return None if path is None else display_name(str(path))
