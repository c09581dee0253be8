"""The baselines, which are the versions that a retrained model is compared with, and that comparison."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from msmodels.evaluation.promotion import Comparison, Evidence, by_record
from msmodels.model_file.archive import MODEL_FILE
from msmodels.parquet import read_parquet
from msmodels.tasks.operations.holdout_scores import Results
from msmodels.tasks.operations.model_registry import ModelRegistry, baselines_of
from msmodels.tasks.stored_images import StoredImages

OWN_MEASURE = "new, on its own classes"
"""The ``method`` in a version's metrics, where its comparison used the classes or measure of another."""

_MOST_BASELINES = 3


@dataclass(frozen=True)
class Baseline:
    """A version, as the files in ``folder`` describe it."""

    version: int
    folder: Path
    model: Path

    @cached_property
    def training_digests(self) -> pd.Series:
        return read_parquet(self.folder / "trained.parquet")["digest"]

    @cached_property
    def holdout(self) -> pd.DataFrame:
        """The manifest of its established holdout: the images that it was scored on when it was trained."""
        images = read_parquet(self.folder / "images.parquet")
        return images[~_shares_a_group(images, self.training_digests)]

    @cached_property
    def recorded_score(self) -> tuple[float, int]:
        """Its score on that holdout, and the number of groups in it."""
        scores = read_parquet(self.folder / "metrics.parquet").set_index("method")["value"]
        return float(scores.get(OWN_MEASURE, scores.get("new", math.nan))), self.holdout["group"].nunique()

    def unseen(self, images: StoredImages) -> np.ndarray:
        """Which images have nothing of their group among its training images."""
        return ~_shares_a_group(images.table, self.training_digests)


def current_baseline(registry: ModelRegistry) -> Baseline | None:
    """The version in use, unless there is none or its folder is gone."""
    current = registry.in_use()
    found = _baseline(registry, current.version) if current else None
    return found and replace(found, model=registry.folder / MODEL_FILE)


def earlier_baselines(registry: ModelRegistry) -> list[Baseline]:
    """A history of the first release names every earlier version, so only the best scoring ones count."""
    found = {
        version: each
        for version in baselines_of(registry.history())
        if (each := _baseline(registry, version))
    }
    if len(found) <= _MOST_BASELINES:
        return list(found.values())
    ranked = by_record({version: each.recorded_score for version, each in found.items()})
    return [found[version] for version in ranked[:_MOST_BASELINES]]


def compare_with_baseline(
    new: Results, old: Results, baseline: Baseline, min_groups: int, *, in_use: bool
) -> Evidence:
    """Compare two models' results on the same images, by the classes and the measure of the ``old`` one."""
    matches = old.matches(new)
    if lost := tuple(name for name, match in matches.items() if match is None):
        return Evidence(baseline.version, lost=lost)
    chosen = (name for name, match in matches.items() if match == new.chosen_positive)
    positive = next(chosen, old.positive)

    def compare(rows: np.ndarray, labels: pd.Series | None = None) -> Comparison:
        theirs, ours = old.scores(rows, old, labels), new.scores(rows, old, labels)
        return Comparison(theirs.rename(columns={"score": "baseline"}).assign(new=ours["score"]), positive)

    table, unseen = new.images.table, baseline.unseen(new.images)
    known, labels = old.established(baseline.holdout)
    known = known & unseen
    then, groups_then = baseline.recorded_score

    def are_enough(rows: np.ndarray) -> bool:
        return bool(table["group"][rows].nunique() >= min(max(min_groups, 1), groups_then))

    established = compare(known, labels)
    is_intact = are_enough(known) and old.classes_in(baseline.holdout) <= set(established.classes.index)
    # If an earlier version's holdout has been deleted, its score on today's images cannot check the labels.
    still_there = are_enough(table["digest"].isin(baseline.holdout["digest"]).to_numpy())
    checks_labels = not is_intact and (in_use or still_there) and not math.isnan(then)
    return Evidence(
        baseline.version,
        compare(unseen),
        table["group"][unseen].nunique(),
        established,
        (then, old.own_score(unseen)) if checks_labels else None,
    )


def _baseline(registry: ModelRegistry, version: int) -> Baseline | None:
    folder = registry.baseline_folder(version)
    return Baseline(version, folder, folder / MODEL_FILE) if folder else None


def _shares_a_group(table: pd.DataFrame, digests: pd.Series) -> np.ndarray:
    return table["group"].isin(table["group"][table["digest"].isin(digests)]).to_numpy()
