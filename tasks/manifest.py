"""A data set as a table with one row an image, and as the few small tables that sum it up."""

from collections import defaultdict
from math import prod
from typing import Any

import pandas as pd

from msmodels.imaging.copies.search import copy_groups
from msmodels.imaging.groups import linked_groups
from msmodels.reading.listing import display_name
from msmodels.reading.samples import Dataset, Sample


def manifest(dataset: Dataset[Any]) -> pd.DataFrame:
    """Rows are in order of content, so that neither the files' names nor their order can matter."""
    table = pd.DataFrame(map(_row, dataset.samples)).astype(
        {"depth": "Int64", "given_group": "str", "unit": "str"}
    )
    answer = "label" if dataset.coding is None else "mask_digest"
    table = table.sort_values(["digest", answer, "name"], ignore_index=True)
    # Tiles stay with their image and its copies, unless it is alone in its class and none could be tested.
    tiled = table["source"] != table["name"]
    table["within_image"] = (
        tiled & table["given_group"].isna() & (table.groupby(answer)["source"].transform("nunique") == 1)
    )
    views = {sample.source or sample.name: sample.views for sample in dataset.samples}
    originals = dict(zip(views, copy_groups(list(views.values())), strict=True))
    sources = table["source"].map(originals).mask(table["within_image"])
    ties = (
        column.to_numpy(object, na_value=None) for column in (table["digest"], table["given_group"], sources)
    )
    table["group"] = table.groupby(linked_groups(*ties))["digest"].transform("first")
    return table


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


def _row(sample: Sample[Any]) -> dict[str, Any]:
    *depth, height, width, channels = sample.shape
    row = {
        "path": _text(sample.path),
        "name": sample.name,
        "digest": sample.digest,
        "pixels": sample.pixels,
        "source": sample.source or sample.name,
        "source_digest": sample.source_digest or sample.digest,
        "given_group": None if sample.group == sample.source else sample.group,
        "depth": depth[0] if depth else None,
        "height": height,
        "width": width,
        "channels": channels,
        "dtype": sample.dtype,
        "spacing": sample.spacing,
        "unit": sample.unit,
    }
    if sample.mask is None:
        return row | {"label": sample.label}
    return row | {
        "mask_path": _text(sample.mask_path),
        "mask": sample.mask,
        "mask_digest": sample.mask_digest,
        "class_pixels": sample.class_pixels,
        "labelled_pixels": sum(sample.class_pixels),
    }


def _text(path: object) -> str | None:
    return None if path is None else display_name(str(path))
