"""A set of images in the store, as tasks pass it on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from msmodels.errors import naming
from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec
from msmodels.imaging.copies.thumbnails import View, Views
from msmodels.imaging.image_set import ImageSet
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.tasks.runtime.stacked_arrays import array_at, holder, in_any_order, put_arrays
from msmodels.tasks.runtime.store import Ref, put_array, put_table

STORE_COLUMNS = ["pixels", "mask", "summary", "source_thumbnail", "source_shape"]


@record("image-set")
@dataclass(frozen=True)
class StoredImages(ImageSet):
    """A set whose manifest is a Parquet file, which holds the addresses of stored arrays.

    ``derived`` names the arrays that a cached task made, which the cache must check as it does the manifest.
    """

    manifest: Ref
    derived: tuple[Ref, ...] = ()

    @classmethod
    def of(cls, manifest: pd.DataFrame) -> Self:
        """Store the manifest of samples whose arrays are already stored."""
        table = manifest.drop(columns="views").assign(summary=manifest["summary"].map(ImageSummary.as_text))
        # An image that is cut into tiles is not stored whole, and its copies must still be recognised.
        tiles = manifest[manifest["source"] != manifest["name"]]
        if cut := {source: views[0] for source, views in zip(tiles["source"], tiles["views"], strict=True)}:
            stored = put_arrays([view.grey for view in cut.values()])
            table["source_thumbnail"] = table["source"].map(dict(zip(cut, stored, strict=True)))
            table["source_shape"] = table["source"].map({name: view.shape for name, view in cut.items()})
        return cls(put_table(table))

    @classmethod
    def joined(cls, parts: Sequence[StoredImages]) -> Self:
        """One part after another, with the first one's normalisation."""
        table = pd.concat([part.table for part in parts], ignore_index=True)
        return cls(put_table(table), normalization=parts[0].normalization)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.manifest.table()

    @property
    def classes(self) -> np.ndarray:
        if "mask" in self.table:
            return np.arange(len(self.class_sizes), dtype=np.int16)
        return np.array(sorted(set(self.table["label"])))

    def take(self, rows: Any) -> Self:
        return self.remade(self.table.iloc[rows])

    def remade(self, table: pd.DataFrame, *columns: str) -> Self:
        """The set that ``table`` lists, in whose ``columns`` are the addresses of newly stored arrays."""
        derived = dict.fromkeys(holder(address) for column in columns for address in table[column])
        return type(self)(put_table(table), tuple(derived), normalization=self.normalization)

    def array_files(self) -> tuple[Ref, ...]:
        """The stored files that hold its arrays."""
        addresses = self.table.filter(["pixels", "mask", "source_thumbnail"]).stack().dropna()
        return tuple(dict.fromkeys(map(holder, addresses)))

    def in_any_order(self) -> Iterable[np.ndarray]:
        return in_any_order(self.table["pixels"])

    def conformed(self, spec: InputSpec) -> Self:
        """The images as a model of other training images takes them."""
        table = self.table.copy()
        for row, name in enumerate(table["name"]):
            with naming(name):
                pixels = spec.conform(picture := self.picture(row)).pixels
            if pixels is not picture.pixels:
                changes = put_array(pixels).name, digest(pixels), *pixels.shape[-3:]
                table.loc[row, ["pixels", "digest", "height", "width", "channels"]] = changes
        return self if table.equals(self.table) else self.remade(table, "pixels")

    def _array(self, cell: str) -> np.ndarray:
        return array_at(cell)

    def _summary(self, cell: str) -> ImageSummary:
        return ImageSummary.from_text(cell)

    def _source_views(self) -> dict[str, Views]:
        if "source_thumbnail" not in self.table:
            return {}
        sources = self.table.drop_duplicates("source")[["source", "source_thumbnail", "source_shape"]]
        return {name: (View(array_at(at), tuple(shape)),) for name, at, shape in sources.to_numpy()}
