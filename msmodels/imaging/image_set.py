"""A set of labelled images, as both pipelines train on it and score it.

It decides the order of the images, and which of them must stay on one side of every split.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec, Labelled
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.copies.thumbnails import Views, all_thumbnails
from msmodels.imaging.groups import linked_groups
from msmodels.imaging.normalization import Normalization
from msmodels.imaging.picture import Picture
from msmodels.imaging.samples import Sample, source_copy_groups

BATCH_PIXELS = 2**27
BATCH_IMAGES = 4096


@dataclass(frozen=True, kw_only=True)
class ImageSet(ABC):
    """A `manifest`, and the normalisation to apply once it is known.

    A subclass says where the arrays lie. The segmenter reads an image only by indexing it, one region at a
    time, so an image may be a memory map or any other array that loads what it is asked for.
    """

    normalization: Normalization | None = None

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The manifest."""

    @property
    @abstractmethod
    def classes(self) -> np.ndarray:
        """What each class number stands for."""

    @abstractmethod
    def take(self, rows: Any) -> Self:
        """The images that positions, a slice or a boolean array select."""

    @abstractmethod
    def _array(self, cell: Any) -> np.ndarray:
        """The array that a cell of the manifest stands for."""

    @abstractmethod
    def _summary(self, cell: Any) -> ImageSummary:
        """The summary that a cell of the manifest stands for."""

    @abstractmethod
    def _source_views(self) -> dict[str, Views]:
        """Thumbnails of the images that tiles were cut from, by name."""

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def images(self) -> Arrays:
        """Canonical pixels, not yet normalised."""
        return Arrays(self.table["pixels"].tolist(), self._array)

    @cached_property
    def masks(self) -> Arrays:
        """Class numbers, with -1 where a pixel is unlabelled."""
        return Arrays(self.table["mask"].tolist(), self._array)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each image's class number."""
        return pd.factorize(self.table["label"], sort=True)[0]

    @cached_property
    def groups(self) -> np.ndarray:
        """Each image's group, numbered in order of first appearance."""
        return pd.factorize(self.table["group"])[0]

    @property
    def sizes(self) -> np.ndarray:
        """How many pixels each image has."""
        return (self.table["height"] * self.table["width"] * self.table["depth"].fillna(1)).to_numpy(float)

    @property
    def grids(self) -> list[tuple[int, ...]]:
        """Each image's (planes,) rows and columns."""
        sides = self.table[["depth", "height", "width"]].fillna(0).to_numpy(int)
        return [tuple(filter(None, own)) for own in sides.tolist()]

    @cached_property
    def class_sizes(self) -> np.ndarray:
        """How many pixels each class has in all the masks."""
        return np.sum(self.table["class_pixels"].tolist(), axis=0)

    @property
    def has_windows(self) -> bool:
        """Whether any image is a part of a slide. See `Picture.is_window`."""
        return any(self._summary(cell).is_window for cell in self.table["summary"])

    def column(self, name: str) -> np.ndarray:
        """A column of the manifest as text."""
        return self.table[name].to_numpy(str)

    def spacing(self, row: int) -> tuple[float, ...] | None:
        """The size of an image's pixels along each axis, if it is known."""
        spacing = self.table["spacing"].iat[row]
        return None if spacing is None else tuple(spacing)

    def picture(self, row: int) -> Picture:
        """An image with what its file said of it."""
        return self._summary(self.table["summary"].iat[row]).picture(self.images[row], self.spacing(row))

    def in_any_order(self) -> Iterable[np.ndarray]:
        """The `images`, in the order in which they are quickest to read."""
        return self.images

    def with_labels(self) -> Self:
        """The images whose masks label any pixel."""
        labelled = self.table["labelled_pixels"].to_numpy() > 0
        return self if labelled.all() else self.take(labelled)

    def normalized_like(self, other: ImageSet) -> Self:
        """Held-out images take the training images' normalisation, and do not influence it."""
        return replace(self, normalization=other.normalization)

    def batches(self, pixels: float = BATCH_PIXELS, images: int = BATCH_IMAGES) -> Iterator[Self]:
        """Consecutive parts of about so many pixels, each worth the overhead of a task."""
        cost = np.maximum(self.sizes / pixels, 1 / images)
        parts = (np.cumsum(cost) - cost).astype(int)
        for part in np.unique(parts):
            yield self.take(parts == part)

    def input_spec(self, labelled: Labelled | None = None) -> InputSpec:
        """What a model that is trained on these images knows of its input."""
        table = self.table
        tiled = (table["source"] != table["name"]).any()
        labelled = labelled or ("pixels" if "mask" in table else "tiles" if tiled else "image")
        sources = table.drop_duplicates("source")
        summaries = list(map(self._summary, sources["summary"]))
        return InputSpec.fit(summaries, sources["name"].tolist(), labelled, part=True)

    def as_seen(self, n_jobs: int | None = None) -> SeenImages:
        """What a model that is trained on these images keeps, to recognise them."""
        views = [*self._views(n_jobs), *self._source_views().values()]
        return SeenImages.of([*self.table["digest"], *self.table["source_digest"]], views)

    def among(self, seen: SeenImages) -> np.ndarray:
        """Whether each image, or the one that it was cut from, is one of ``seen`` or a near copy of one."""
        table, sources = self.table, self._source_views()
        found = seen.has_digests(table["digest"].tolist()) | seen.has_digests(table["source_digest"].tolist())
        copies = seen.has_copies([*all_thumbnails(self.images), *sources.values()])
        copied = table["source"].isin(list(compress(sources, copies[len(table) :])))
        return found | copies[: len(table)] | copied.to_numpy()

    def _views(self, n_jobs: int | None) -> list[Views]:
        """Thumbnails of the images, in any order."""
        return all_thumbnails(self.in_any_order(), n_jobs)


@dataclass(frozen=True, eq=False)
class InMemoryImages(ImageSet):
    """A set whose manifest holds the arrays themselves."""

    manifest: pd.DataFrame
    class_values: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[Sample[Any]], classes: np.ndarray) -> InMemoryImages:
        return cls(manifest(samples), classes)

    @property
    def table(self) -> pd.DataFrame:
        return self.manifest

    @property
    def classes(self) -> np.ndarray:
        return self.class_values

    def take(self, rows: Any) -> Self:
        return replace(self, manifest=self.manifest.iloc[rows].reset_index(drop=True))

    def _array(self, cell: np.ndarray) -> np.ndarray:
        return cell

    def _summary(self, cell: ImageSummary) -> ImageSummary:
        return cell

    def _views(self, n_jobs: int | None) -> list[Views]:
        return super()._views(n_jobs) if self._source_views() else self.table["views"].tolist()

    def _source_views(self) -> dict[str, Views]:
        tiles = self.table[self.table["source"] != self.table["name"]]
        return dict(zip(tiles["source"], tiles["views"], strict=True))


class Arrays(Sequence[np.ndarray]):
    """Arrays that are read when asked for, so that a set of any size fits in memory."""

    def __init__(self, cells: list[Any], read: Callable[[Any], np.ndarray]) -> None:
        self._cells, self._read = cells, read

    def __len__(self) -> int:
        return len(self._cells)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> Arrays: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | Arrays:
        if isinstance(index, slice):
            return Arrays(self._cells[index], self._read)
        return self._read(self._cells[index])


def manifest(samples: Sequence[Sample[Any]]) -> pd.DataFrame:
    """A row for each sample, in order of content, so that neither names nor the given order can matter.

    ``group`` joins the user's groups with identical images, near copies and the tiles of one image.
    """
    table = pd.DataFrame(map(_row, samples)).astype({"depth": "Int64", "given_group": "str", "unit": "str"})
    target = "mask_digest" if "mask" in table else "label"
    table = table.sort_values(["digest", target, "name"], ignore_index=True)
    # Tiles stay with their image and its copies, unless it is alone in its class and none could be tested.
    tiled = table["source"] != table["name"]
    table["within_image"] = (
        tiled & table["given_group"].isna() & (table.groupby(target)["source"].transform("nunique") == 1)
    )
    originals = source_copy_groups(samples)
    sources = table["source"].map(originals).mask(table["within_image"])
    ties = (
        column.to_numpy(object, na_value=None) for column in (table["digest"], table["given_group"], sources)
    )
    table["group"] = table.groupby(linked_groups(*ties))["digest"].transform("first")
    return table


def _row(sample: Sample[Any]) -> dict[str, Any]:
    *depth, height, width, channels = sample.shape
    row = {
        "name": sample.name,
        "digest": sample.digest,
        "pixels": sample.pixels,
        "summary": sample.summary,
        "views": sample.views,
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
        "mask": sample.mask,
        "mask_digest": sample.mask_digest,
        "class_pixels": sample.class_pixels,
        "labelled_pixels": sum(sample.class_pixels),
    }
