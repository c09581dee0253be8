"""The stage that turns images into vectors, one for each descriptor and scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.dissimilarities import FEATURES
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity import features as library
from msmodels.dissimilarity.features import Features, Sources
from msmodels.model_file.records import record
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.memo import remembered
from msmodels.tasks.stage import stage
from msmodels.tasks.store import Ref, put_value


@record("described")
@dataclass(frozen=True)
class Described:
    """Normalised images with their features, which lie in the store in batches that end at rows ``ends``.

    It names the descriptors, so that the code of their distances is part of every later stage's cache key.
    """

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
            self.batches[batch].value()[rows[holder == batch] - starts[batch]] for batch in np.unique(holder)
        ]
        return Features.join(parts)


def describe(images: ImageSet, descriptors: tuple[Descriptor, ...]) -> Described:
    """Describe normalised images, with one task for each batch."""
    batches = list(images.batches())
    ends = np.cumsum([len(batch) for batch in batches]).tolist()
    return Described(images, descriptors, tuple(describe_batch.map(batches, descriptors)), tuple(ends))


@stage("features")
def describe_batch(batch: ImageSet, descriptors: tuple[Descriptor, ...]) -> Ref:
    """Compute the features of those images that have none in the cache."""
    images, normalization = batch.images, batch.normalization
    assert normalization is not None, "the images are normalised first"

    def compute(rows: list[int]) -> list[tuple[np.ndarray, ...]]:
        found = library.describe((images[row] for row in rows), descriptors, normalization)
        return [found[row : row + 1].vectors for row in range(len(rows))]

    vectors = remembered((descriptors, normalization), batch.table["digest"].tolist(), compute)
    features = Features.join([Features(descriptors, one) for one in vectors])
    FEATURES.check(feature_summary(features, batch.table["name"]))
    return put_value(features)


def feature_summary(features: Features, names: pd.Series) -> pd.DataFrame:
    summaries = []
    for descriptor, vectors in zip(features.descriptors, features.vectors, strict=True):
        values = vectors.astype(np.float32)  # NumPy reduces half precision slowly.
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
