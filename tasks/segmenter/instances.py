"""The tasks that an instance segmenter adds to a segmenter's: two steps of training, and its scoring."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from msmodels.data_contracts.images import MASKED_IMAGES
from msmodels.data_contracts.segmentation import OBJECT_COUNTS
from msmodels.evaluation.objects import COUNTS, FOUND, Matching
from msmodels.imaging.picture import Picture
from msmodels.model_file.records import record
from msmodels.runner import InMemory
from msmodels.stacking.objects import training
from msmodels.stacking.shifting.shifts import nearest_shift
from msmodels.stacking.training.pipeline import pixel_batches
from msmodels.stacking.training.steps import Batch, TrainingState
from msmodels.tasks.reports.segmenter.object_pictures import Mistake, compared, mistakes_in
from msmodels.tasks.runtime.store import Ref, put_array, put_file, put_value
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.shift_test import resized_example
from msmodels.tasks.segmenter.training import AS_TASKS
from msmodels.tasks.stored_images import StoredImages
from msmodels.threads import thread_map


@task("cores")
def label_parts(images: StoredImages) -> StoredImages:
    """Divide each numbered object into its rim and its core."""
    table = training.parts_manifest(images, lambda mask: put_array(mask).name, None)
    return images.remade(MASKED_IMAGES.check(table.astype({"mask": str})), "mask")


@task("separation")
def separate_objects(model: Ref, images: StoredImages, batches: list[Batch], state: TrainingState) -> Ref:
    """Fit the rules that turn maps into objects, and write the finished model's file."""
    unfinished = InMemory(copy.copy(model.load()))
    return put_file(".msm", training.separate_objects(unfinished, images, batches, state).load().save)


INSTANCE_TASKS = AS_TASKS.extended(label_parts, separate_objects)


@record("scored-objects")
@dataclass(frozen=True)
class ScoredObjects:
    """One image's `COUNTS`, a small ``picture`` of its true and predicted outlines, and a few mistakes."""

    counts: np.ndarray
    shifts: tuple[float, ...]
    picture: np.ndarray
    mistakes: tuple[Mistake, ...]


def score_objects(model: Ref, images: StoredImages, shift: Any = None) -> list[Ref]:
    """A `ScoredObjects` for each image with a numbered mask, stored in batches."""
    return match_objects.map(pixel_batches(images, AS_TASKS), model, shift)


def scored_images(batches: list[Ref]) -> list[ScoredObjects]:
    return [image for batch in batches for image in batch.value()]


@task("segment")
def match_objects(batch: StoredImages, model: Ref, shift: Any) -> Ref:
    """Predict each image's objects, and match them with its mask's."""
    segmenter = model.value()

    def scored(row: int) -> ScoredObjects:
        picture, truth = batch.picture(row), batch.masks[row]
        found = segmenter.segment_conformed(picture, shift)
        matching = Matching.of(truth, found.objects)
        shown = picture.pixels, segmenter.model_.normalization, truth, found.objects
        return ScoredObjects(matching.counts, found.shifts, compared(*shown), mistakes_in(matching, *shown))

    images = thread_map(scored, range(len(batch)))
    counts = pd.DataFrame([image.counts for image in images], columns=COUNTS)
    OBJECT_COUNTS.check(counts.assign(image=batch.table["name"], found=counts[FOUND[0]]))
    return put_value(images)


@task("shift test")
def object_shift_test(size: float, images: StoredImages, model: Ref) -> np.ndarray:
    """`COUNTS` on flat images resized ``size`` times: with no shift, "auto" and the true one."""
    segmenter = model.value()
    shifts = 0, "auto", nearest_shift(segmenter.scales, size, None)

    def scored(row: int) -> list[np.ndarray]:
        pixels, truth = resized_example(images, row, size)
        found = (segmenter.segment_conformed(Picture(pixels), shift).objects for shift in shifts)
        return [Matching.of(truth, objects).counts for objects in found]

    return np.sum(thread_map(scored, range(len(images))), axis=0)
