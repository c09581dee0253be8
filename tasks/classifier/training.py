"""The tasks that train a classifier. Each adds storage and a contract to the step of the same name."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from msmodels.data_contracts.dissimilarities import CLASSES, COMBINED, FEATURES, MATRICES, PROTOTYPES, WEIGHTS
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.features import Features, describe
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.space import Learner
from msmodels.dissimilarity.training import steps
from msmodels.dissimilarity.training.steps import Described, Matrices, Weights
from msmodels.dissimilarity.weighing import Weighing
from msmodels.distances.precision import in_single
from msmodels.imaging.image_set import ImageSet
from msmodels.runner import InMemory
from msmodels.tasks.classifier.stored import StoredFeatures, StoredRows, StoredStack, packed, unpacked
from msmodels.tasks.normalize import normalize
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import Ref, put_array, put_file, put_table, put_value
from msmodels.tasks.runtime.task import task
from msmodels.tasks.runtime.task_runner import TaskRunner


@task("features")
def describe_batch(batch: ImageSet, descriptors: tuple[Descriptor, ...]) -> StoredFeatures:
    """Compute the features of those images that have none in the cache."""
    images, normalization = batch.images, batch.normalization
    assert normalization is not None, "the images are normalised first"

    def compute(rows: list[int]) -> np.ndarray:
        return packed(describe((images[row] for row in rows), descriptors, normalization))

    found = cached_by_image((descriptors, normalization), batch.table["digest"].tolist(), compute)
    kinds = {one.dtype for one in found}
    # A descriptor's precision may depend on the image, though its length may not.
    fields = []
    for number, descriptor in enumerate(descriptors):
        descriptor.check_lengths(kind[number].shape for kind in kinds)
        fields.append(
            ("", np.result_type(*(kind[number].base for kind in kinds)), found[0].dtype[number].shape)
        )
    records = np.array(found, fields)
    FEATURES.check(feature_summary(unpacked(records, descriptors), batch.table["name"]))
    return StoredFeatures(put_array(records), descriptors)


@task("matrices")
def compare(described: Described, seed: int) -> Matrices:
    """Compare a sample of the images with each other."""
    CLASSES.check(described.images.table)
    found = steps.compare(described, seed)
    names = described.images.column("name")[found.rows]
    return stored_matrices(found.stack.load(), found.rows, names, described.sources.titles)


@task("weights")
def weigh_scales(
    matrices: Matrices, described: Described, learner: Learner, seed: int, prefer_undirected: bool = False
) -> Weights:
    """Find the weight of each matrix under each rule."""
    found = steps.weigh_scales(matrices, described, learner, seed, prefer_undirected)
    return Weights(found.weighing, put_table(WEIGHTS.check(found.table.load())))


@task("prototypes")
def choose_prototypes(described: Described, combination: Combination, limit: int, seed: int) -> Ref:
    """Choose the representation set."""
    prototypes = steps.choose_prototypes(described, combination, limit, seed).load()
    counts = pd.Categorical(described.images.column("label"))[prototypes.rows].value_counts()
    PROTOTYPES.check(pd.DataFrame({"label": counts.index.astype(str), "prototypes": counts.to_numpy()}))
    return put_value(prototypes)


@task("combine")
def combine(rows: range, described: Described, prototypes: Ref) -> StoredRows:
    """Place some images in the combined dissimilarity space."""
    matrix = steps.combine(rows, described, InMemory(prototypes.shared_value())).load()
    names = described.images.column("name")[rows]
    COMBINED.check(
        pd.DataFrame({"image": names, "lowest": matrix.min(axis=1), "highest": matrix.max(axis=1)})
    )
    return StoredRows.of(matrix, names)


@task("fit")
def fit_classifier(
    classifier: DissimilarityClassifier,
    blocks: list[StoredRows],
    described: Described,
    weighing: Weighing,
    prototypes: Ref,
    copies: Described | None,
    seed: int,
) -> Ref:
    """Fit the learner, and write the model file."""
    fitted = steps.fit_classifier(clone(classifier), blocks, described, weighing, prototypes, copies, seed)
    return put_file(".msm", fitted.load().save)


AS_TASKS = TaskRunner(
    normalize, describe_batch, compare, weigh_scales, choose_prototypes, combine, fit_classifier
)


def stored_matrices(stack: np.ndarray, rows: np.ndarray, names: np.ndarray, titles: list[str]) -> Matrices:
    """Check a square stack, and store it."""
    MATRICES.check(matrix_summary(stack, names, titles))
    return Matrices(rows, StoredStack.of(stack, names, titles))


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


def matrix_summary(stack: np.ndarray, names: np.ndarray, titles: list[str]) -> pd.DataFrame:
    lowest, highest = stack.min(axis=1), stack.max(axis=1)
    own = (stack.diagonal().T - lowest) / np.maximum(highest, np.finfo(np.float32).tiny)
    index = pd.MultiIndex.from_product([names, titles], names=["image", "matrix"])
    return pd.DataFrame(
        {"lowest": lowest.ravel(), "highest": highest.ravel(), "own": own.ravel()}, index
    ).reset_index()
