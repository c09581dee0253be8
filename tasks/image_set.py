"""A set of images in the store, as stages pass it on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from msmodels.model_file.records import record
from msmodels.reading.normalization import Normalization
from msmodels.tasks.store import Ref, put_table

BATCH_PIXELS = 2**24
BATCH_IMAGES = 4096


class StoredArrays(Sequence[np.ndarray]):
    """Arrays that are read when asked for, so that a set of any size fits in memory."""

    def __init__(
        self, names: Sequence[str], prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        self._names, self._prepare = list(names), prepare

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> StoredArrays: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | StoredArrays:
        if isinstance(index, slice):
            return StoredArrays(self._names[index], self._prepare)
        return self._prepare(Ref(self._names[index]).array())


@record("image-set")
@dataclass(frozen=True)
class ImageSet:
    """A manifest with one row an image, in order of digest, and the normalisation to apply, once known.

    The columns are those of `msmodels.data_contracts.images`, with ``dtype``, ``spacing`` and ``unit``.
    ``group`` joins the user's groups with identical images, and every split must honour it.
    """

    manifest: Ref
    normalization: Normalization | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.manifest.table()

    def __getstate__(self) -> dict[str, Any]:
        return {"manifest": self.manifest, "normalization": self.normalization}

    def __len__(self) -> int:
        return len(self.table)

    @property
    def images(self) -> StoredArrays:
        """Canonical pixels, conformed to the normalisation if there is one, but not yet normalised."""
        conform = self.normalization.conform if self.normalization else np.asarray
        return StoredArrays(self.table["pixels"], conform)

    @property
    def masks(self) -> StoredArrays:
        """Class numbers, with -1 where a pixel is unlabelled."""
        return StoredArrays(self.table["mask"])

    def take(self, rows: Any) -> ImageSet:
        """The images that positions, a slice or a boolean array select."""
        return replace(self, manifest=put_table(self.table.iloc[rows]))

    def normalized_like(self, other: ImageSet) -> ImageSet:
        """Held-out images take the training images' normalisation, and have no say in it."""
        return replace(self, normalization=other.normalization)

    def batches(self, pixels: int = BATCH_PIXELS, images: int = BATCH_IMAGES) -> Iterator[ImageSet]:
        """Consecutive parts of about so many pixels, each worth the overhead of a task."""
        sizes = self.table["height"] * self.table["width"] * self.table["depth"].fillna(1)
        cost = np.maximum(sizes.to_numpy(float) / pixels, 1 / images)
        parts = (np.cumsum(cost) - cost).astype(int)
        for part in np.unique(parts):
            yield self.take(parts == part)
