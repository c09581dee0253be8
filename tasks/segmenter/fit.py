"""The stages that fit a cascade's classifiers, judge them out of fold, and write the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from msmodels.data_contracts.segmentation import CLASSIFIERS
from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.model import Model
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.training.candidates import add_stage, first_tracks, fit_folds, folds_to_fit
from msmodels.tasks.runtime.store import Ref, put_file, put_value
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.add_context import BatchInContext, joined_tables
from msmodels.tasks.segmenter.sample_pixels import Sampled

TASKS_PER_STAGE = 6


@record("grown-tracks")
@dataclass(frozen=True)
class TrainingState:
    """Stored tracks, each of at most ``depth`` stages, and whether any wants another."""

    tracks: Ref
    depth: int = 0
    growing: bool = True

    @classmethod
    def start(cls, sampled: Sampled) -> "TrainingState":
        return cls(put_value(first_tracks(sampled.plan, sampled.framing)))


def fold_batches(sampled: Sampled, depth: int) -> list[list[int]]:
    folds = folds_to_fit(sampled.plan, depth)
    return [part.tolist() for part in np.array_split(folds, min(len(folds), TASKS_PER_STAGE))]


@task("classifiers")
def fit_classifiers(folds: list[int], parts: list[BatchInContext], sampled: Sampled, depth: int) -> Ref:
    """For each growing track, one classifier without each of these folds."""
    tables = joined_tables(parts)
    fits = fit_folds(sampled.plan, depth, tables, sampled.samples.value(), folds)
    rows = [
        (f"stage {depth}, fold {fold}", len(table), trees.features.max(), np.abs(trees.leaves).max())
        for table, track in zip(tables, fits, strict=True)
        for fold, trees in zip(folds, track, strict=True)
    ]
    CLASSIFIERS.check(pd.DataFrame(rows, columns=["classifier", "features", "last_feature", "largest_leaf"]))
    return put_value(fits)


@task("out-of-fold scores")
def judge(
    fits: list[Ref], parts: list[BatchInContext], sampled: Sampled, grown: TrainingState
) -> TrainingState:
    """Add the new classifiers to their tracks, with the thresholds that do best out of fold."""
    by_track = zip(*(batch.value() for batch in fits), strict=True)
    joined = ([trees for batch in batches for trees in batch] for batches in by_track)
    tracks = add_stage(
        sampled.plan, grown.tracks.value(), joined_tables(parts), joined, sampled.samples.value()
    )
    return TrainingState(put_value(tracks), grown.depth + 1, any(track.growing for track in tracks))


@task("model")
def assemble(
    grown: TrainingState,
    sampled: Sampled,
    normalization: Normalization,
    segmenter: MSSLSegmenter,
    coding: MaskCoding | None,
    probe: Probe | None,
) -> Ref:
    """Write the model file of an unfitted ``segmenter`` whose tracks are fully grown."""
    model = Model.assemble(
        sampled.plan, grown.tracks.value(), normalization, sampled.geometry, sampled.exposure, probe
    )
    fitted = clone(segmenter).adopt(model, sampled.classes, coding, sampled.spec, sampled.seen)
    return put_file(".msm", fitted.save)
