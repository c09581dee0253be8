"""The tasks of learning curves, which start from every object's dissimilarity to every other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from msmodels.data_contracts.metrics import CURVES
from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.space import Learner
from msmodels.dissimilarity.training.steps import Described, Matrices
from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.reading.matrices import read_stack
from msmodels.reproduction.curves import Point, Study, estimate_alpha, measure, training_sizes
from msmodels.reproduction.geometry import asymmetry, negative_eigenfraction
from msmodels.reproduction.protocols import TEST_PREFIX
from msmodels.tasks.classifier.training import stored_matrices
from msmodels.tasks.runtime.store import Ref, put_array, put_table
from msmodels.tasks.runtime.task import task
from msmodels.threads import thread_map

MAX_CELLS = 2**29


@record("stored-study")
@dataclass(frozen=True)
class StoredStudy:
    """A `Study` in the store. ``objects`` has the columns name, label, group, given_test and within_image."""

    matrices: Matrices
    objects: Ref
    scales: tuple[float, ...]
    sizes: list[int]
    features: Ref | None = None
    notes: tuple[str, ...] = ()

    def load(self, learner: Learner) -> Study:
        objects = self.objects.table()
        return Study(
            self.matrices.stack.load(),
            np.array(self.scales),
            pd.factorize(objects["label"], sort=True)[0],
            pd.factorize(objects["group"])[0],
            objects["given_test"].to_numpy(),
            learner,
            self.features.array() if self.features else None,
        )


@task("matrices")
def compare_all(described: Described, concatenate: bool) -> StoredStudy:
    """Compare every image with every other. ``concatenate`` keeps the features, for that baseline."""
    objects = described.images.table[["name", "label", "group", "within_image"]]
    objects = objects.assign(given_test=objects["name"].str.startswith(TEST_PREFIX))
    sizes = _sizes(objects, described.sources)
    features = described.features(np.arange(len(objects)))
    kept = put_array(features.vectors[0]) if concatenate else None
    return _stored(features.stack(features), objects, described.sources, sizes, kept)


@task("ingest", cached=False)
def ingest_matrices(
    paths: Sequence[Path], labels: Path | None, scales: Sequence[float] | None
) -> StoredStudy:
    """Read a user's own matrices."""
    found = read_stack(paths, labels)
    stack = found.values.astype(np.float32)
    count = stack.shape[-1]
    scales = scales or (scales_in_names(paths) if len(paths) == count else None) or range(1, count + 1)
    if len(scales) != count or len(set(scales)) != count:
        raise InputError(f"--scales needs {count} different numbers, one for each matrix.")
    order = np.argsort(scales)
    sources = Sources.at(np.array(scales, float)[order])
    # Objects that no scale can tell apart are copies, and stay on one side of a split.
    copies = connected_components(~stack.any(axis=-1), directed=False)[1]
    objects = pd.DataFrame({"name": found.rows or map(str, range(1, len(stack) + 1)), "label": found.labels})
    objects = objects.assign(group=copies, within_image=False, given_test=False)
    study = _stored(stack[..., order], objects, sources, _sizes(objects, sources), None)
    return replace(study, notes=found.notes)


@task("scales")
def survey_scales(stored: StoredStudy, learner: Learner) -> Ref:
    """For each matrix, its geometry, and α as the paper estimates it: with the test images included."""
    study = stored.load(learner)
    matrices = np.moveaxis(study.stack, -1, 0)
    table = {
        "scale": study.scales,
        "alpha_all_data": estimate_alpha(study, np.arange(len(study.labels)))[1],
        "asymmetry": thread_map(asymmetry, matrices),
        "negative_eigenfraction": thread_map(negative_eigenfraction, matrices),
    }
    return put_table(pd.DataFrame(table))


@task("learning curves")
def learning_curve(seed: int, stored: StoredStudy, learner: Learner, survey: Ref) -> list[Point]:
    """One repeat: every method at every size of training set."""
    study, all_data_alpha = stored.load(learner), survey.table()["alpha_all_data"].to_numpy()
    points = [measure(study, size, seed, all_data_alpha) for size in stored.sizes]
    rows = [(method, point.n_train, value) for point in points for method, value in point.methods.items()]
    CURVES.check(pd.DataFrame(rows, columns=CURVES.schema.names))
    return points


def scales_in_names(paths: Sequence[Path]) -> list[float] | None:
    """The one number that differs between the names, such as 5 and 7 in norm5_cost45 and norm7_cost45."""
    numbers = [[float(text) for text in re.findall(r"\d+(?:\.\d+)?", path.stem)] for path in paths]
    varying = [list(column) for column in zip(*numbers, strict=False) if len(set(column)) == len(paths)]
    return varying[0] if len(varying) == 1 else None


def _sizes(objects: pd.DataFrame, sources: Sources) -> list[int]:
    if len(objects) ** 2 * len(sources.scales) > MAX_CELLS:
        raise InputError(
            f"{len(objects):,} objects at {len(sources.scales)} scales pass the limit of {MAX_CELLS:,} "
            "dissimilarities. Learning curves need them all in memory, so use fewer objects."
        )
    return training_sizes(objects["label"].to_numpy(str), objects["given_test"].to_numpy())


def _stored(
    stack: np.ndarray, objects: pd.DataFrame, sources: Sources, sizes: list[int], features: Ref | None
) -> StoredStudy:
    matrices = stored_matrices(stack, np.arange(len(stack)), objects["name"].to_numpy(str), sources.titles)
    return StoredStudy(matrices, put_table(objects), tuple(sources.scales.tolist()), sizes, features)
