"""A set of images in the store, as stages pass it on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, overload

import numpy as np
import pandas as pd

from msmodels.errors import naming
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.copies.thumbnails import View, Views, all_thumbnails
from msmodels.imaging.input_spec import ImageSummary, InputSpec, Labelled
from msmodels.imaging.normalization import Normalization
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.tasks.runtime.stacked_arrays import array_at, holder, in_any_order
from msmodels.tasks.runtime.store import Ref, put_array, put_table

BATCH_PIXELS = 2**27
BATCH_IMAGES = 4096


class StoredArrays(Sequence[np.ndarray]):
    """Arrays that are read when asked for, so that a set of any size fits in memory."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._addresses = list(addresses)

    def __len__(self) -> int:
        return len(self._addresses)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> StoredArrays: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | StoredArrays:
        if isinstance(index, slice):
            return StoredArrays(self._addresses[index])
        return array_at(self._addresses[index])


@record("image-set")
@dataclass(frozen=True)
class ImageSet:
    """A manifest with one row an image, in order of digest, and the normalisation to apply, once known.

    The columns are those of `msmodels.data_contracts.images`, with ``dtype``, ``spacing`` and ``unit``.
    ``group`` joins the user's groups with identical images and near copies, and every split must honour it.
    ``derived`` names the arrays that a cached stage made, which the cache must check as it does the manifest.
    """

    manifest: Ref
    normalization: Normalization | None = None
    derived: tuple[Ref, ...] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.manifest.table()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.table)

    @property
    def images(self) -> StoredArrays:
        """Canonical pixels, not yet normalised."""
        return StoredArrays(self.table["pixels"])

    def picture(self, row: int) -> Picture:
        """An image with what its file said of it."""
        table = self.table
        summary = ImageSummary.from_text(table["summary"].iat[row])
        return summary.picture(array_at(table["pixels"].iat[row]), table["spacing"].iat[row])

    def input_spec(self, labelled: Labelled) -> InputSpec:
        """What a model that is trained on these images knows of its input."""
        sources = self.table.drop_duplicates("source")
        summaries = list(map(ImageSummary.from_text, sources["summary"]))
        return InputSpec.fit(summaries, sources["name"].tolist(), labelled, part=True)

    @property
    def spec(self) -> InputSpec:
        """What test images must be like."""
        tiled = (self.table["source"] != self.table["name"]).any()
        return self.input_spec("pixels" if "mask" in self.table else "tiles" if tiled else "image")

    def conformed(self, spec: InputSpec) -> ImageSet:
        """The images as a model of other training images takes them."""
        table = self.table.copy()
        for row, name in enumerate(table["name"]):
            with naming(name):
                pixels = spec.conform(picture := self.picture(row)).pixels
            if pixels is not picture.pixels:
                changes = put_array(pixels).name, digest(pixels), *pixels.shape[-3:]
                table.loc[row, ["pixels", "digest", "height", "width", "channels"]] = changes
        return self if table.equals(self.table) else self.remade(table, "pixels")

    def as_seen(self) -> SeenImages:
        """What a model that is trained on these images keeps, to recognise them."""
        views = [*all_thumbnails(in_any_order(self.table["pixels"])), *self._source_views().values()]
        return SeenImages.of([*self.table["digest"], *self.table["source_digest"]], views)

    def among(self, seen: SeenImages) -> np.ndarray:
        """Whether each image, or the one that it was cut from, is one of ``seen`` or a near copy of one."""
        table, sources = self.table, self._source_views()
        found = seen.has_digests(table["digest"].tolist()) | seen.has_digests(table["source_digest"].tolist())
        copies = seen.has_copies([*all_thumbnails(self.images), *sources.values()])
        copied = table["source"].isin(list(compress(sources, copies[len(table) :])))
        return found | copies[: len(table)] | copied.to_numpy()

    def _source_views(self) -> dict[str, Views]:
        """Thumbnails of the images that tiles were cut from, by name."""
        if "source_thumbnail" not in self.table:
            return {}
        sources = self.table.drop_duplicates("source")[["source", "source_thumbnail", "source_shape"]]
        return {name: (View(array_at(at), tuple(shape)),) for name, at, shape in sources.to_numpy()}

    @property
    def masks(self) -> StoredArrays:
        """Class numbers, with -1 where a pixel is unlabelled."""
        return StoredArrays(self.table["mask"])

    @property
    def sizes(self) -> np.ndarray:
        """How many pixels each image has."""
        return (self.table["height"] * self.table["width"] * self.table["depth"].fillna(1)).to_numpy(float)

    def take(self, rows: Any) -> ImageSet:
        """The images that positions, a slice or a boolean array select."""
        return ImageSet(put_table(self.table.iloc[rows]), self.normalization)

    @classmethod
    def joined(cls, parts: Sequence[ImageSet]) -> ImageSet:
        """One part after another, with the first one's normalisation."""
        table = pd.concat([part.table for part in parts], ignore_index=True)
        return cls(put_table(table), parts[0].normalization)

    def remade(self, table: pd.DataFrame, *columns: str) -> ImageSet:
        """The set that ``table`` lists, in whose ``columns`` are the addresses of newly stored arrays."""
        derived = dict.fromkeys(holder(address) for column in columns for address in table[column])
        return ImageSet(put_table(table), self.normalization, tuple(derived))

    def normalized_like(self, other: ImageSet) -> ImageSet:
        """Held-out images take the training images' normalisation, and have no say in it."""
        return replace(self, normalization=other.normalization)

    def batches(self, pixels: float = BATCH_PIXELS, images: int = BATCH_IMAGES) -> Iterator[ImageSet]:
        """Consecutive parts of about so many pixels, each worth the overhead of a task."""
        cost = np.maximum(self.sizes / pixels, 1 / images)
        parts = (np.cumsum(cost) - cost).astype(int)
        for part in np.unique(parts):
            yield self.take(parts == part)
