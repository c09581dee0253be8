"""The stage that turns images into vectors, one for each descriptor and scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.dissimilarities import FEATURES
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity import features as library
from msmodels.dissimilarity.features import Features, Sources
from msmodels.distances.precision import in_single
from msmodels.model_file.records import record
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import Ref, put_array
from msmodels.tasks.runtime.task import task


@record("described")
@dataclass(frozen=True)
class Described:
    """Normalised images with their features, which lie in the store in batches that end at rows ``ends``."""

    images: ImageSet
    descriptors: tuple[Descriptor, ...]
    batches: tuple[Ref, ...]
    ends: tuple[int, ...]

    @property
    def sources(self) -> Sources:
        return Sources.of(self.descriptors)

    def column(self, name: str) -> np.ndarray:
        return self.images.table[name].to_numpy(str)

    @property
    def labels(self) -> np.ndarray:
        """Each image's class, as a position among the sorted names."""
        return np.unique(self.column("label"), return_inverse=True)[1]

    @property
    def groups(self) -> np.ndarray:
        return pd.factorize(self.images.table["group"])[0]

    def features(self, rows: np.ndarray) -> Features:
        """The features of ascending rows, reading only the batches that hold them."""
        holder, starts = np.searchsorted(self.ends, rows, side="right"), (0, *self.ends)
        parts = [
            _unpacked(self.batches[batch].array(), self.descriptors)[rows[holder == batch] - starts[batch]]
            for batch in np.unique(holder)
        ]
        return Features.join(parts)


def describe(images: ImageSet, descriptors: tuple[Descriptor, ...]) -> Described:
    """Describe normalised images, with one task for each batch."""
    batches = list(images.batches())
    ends = np.cumsum([len(batch) for batch in batches]).tolist()
    return Described(images, descriptors, tuple(describe_batch.map(batches, descriptors)), tuple(ends))


@task("features")
def describe_batch(batch: ImageSet, descriptors: tuple[Descriptor, ...]) -> Ref:
    """Compute the features of those images that have none in the cache."""
    images, normalization = batch.images, batch.normalization
    assert normalization is not None, "the images are normalised first"

    def compute(rows: list[int]) -> np.ndarray:
        return _packed(library.describe((images[row] for row in rows), descriptors, normalization))

    found = cached_by_image((descriptors, normalization), batch.table["digest"].tolist(), compute)
    kinds = {one.dtype for one in found}
    # A descriptor's precision may depend on the image, though its length may not.
    fields = []
    for number, descriptor in enumerate(descriptors):
        descriptor.check_lengths(kind[number].shape for kind in kinds)
        fields.append(
            ("", np.result_type(*(kind[number].base for kind in kinds)), found[0].dtype[number].shape)
        )
    packed = np.array(found, fields)
    FEATURES.check(feature_summary(_unpacked(packed, descriptors), batch.table["name"]))
    return put_array(packed)


def _packed(features: Features) -> np.ndarray:
    """A record for each image, with a field for each descriptor."""
    packed = np.empty(len(features), [("", vectors.dtype, vectors.shape[1:]) for vectors in features.vectors])
    for field, vectors in zip(_unpacked(packed, features.descriptors).vectors, features.vectors, strict=True):
        field[:] = vectors
    return packed


def _unpacked(packed: np.ndarray, descriptors: tuple[Descriptor, ...]) -> Features:
    return Features(descriptors, tuple(packed[name] for name in packed.dtype.names or ()))


def feature_summary(features: Features, names: pd.Series) -> pd.DataFrame:
    summaries = []
    for descriptor, vectors in zip(features.descriptors, features.vectors, strict=True):
        values = in_single(vectors)  # NumPy reduces half precision slowly.
        extremes = {
            "lowest": values.min(axis=(1, 2), initial=0),
            "highest": values.max(axis=(1, 2), initial=0),
        }
        summaries.append(
            pd.DataFrame(
                {"image": names, "descriptor": descriptor.name, "length": values.shape[2]} | extremes
            )
        )
    return pd.concat(summaries, ignore_index=True)
