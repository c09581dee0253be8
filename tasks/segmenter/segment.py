"""The task that applies a segmenter to images with masks, and counts where it is right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import PIXEL_COUNTS
from msmodels.evaluation.segmentation import confusion_matrix
from msmodels.model_file.records import record
from msmodels.stacking.overlays import preview_index
from msmodels.stacking.segmentation import most_likely, shares, uncertainty_of
from msmodels.stacking.training.blocks import blocks_of
from msmodels.tasks.runtime.store import Ref, put_value
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages
from msmodels.threads import thread_map

PREVIEW_SIDE = 512


@record("scored-image")
@dataclass(frozen=True)
class ScoredImage:
    """``confusion`` counts pixels by (true class, predicted class), as the masks number them.

    ``blocks`` divides those counts among parts of the image, which give a lone image's score its range.
    ``labels`` and ``uncertainty`` (from 0 to 255) are small pictures, made by `preview_index`.
    """

    blocks: np.ndarray
    shifts: tuple[float, ...]
    labels: np.ndarray
    uncertainty: np.ndarray

    @property
    def confusion(self) -> np.ndarray:
        return self.blocks.sum(axis=0)


@record("segmenter-scores")
@dataclass(frozen=True)
class Scores:
    """A `ScoredImage` for each row of a manifest, stored in batches."""

    batches: tuple[Ref, ...]

    def images(self) -> list[ScoredImage]:
        return [image for batch in self.batches for image in batch.value()]

    def confusions(self) -> np.ndarray:
        """(images, true class, predicted class)."""
        return np.array([image.confusion for image in self.images()])


@task("segment")
def segment(batch: StoredImages, model: Ref, shift: Any, n_stages: int | None) -> Ref:
    """A `ScoredImage` for each image."""
    segmenter = model.value()
    table = batch.table
    n_classes = max(len(table["class_pixels"].iat[0]), int(segmenter.classes_.max()) + 1)

    def scored(row: int) -> ScoredImage:
        found = segmenter.segment_conformed(batch.picture(row), shift, n_stages)
        maps = found.maps.reshape(-1, *found.shape)[:, *preview_index(found.shape, PREVIEW_SIDE)]
        mask, labels = batch.masks[row], found.labels
        boxes = [(..., rows, columns) for _, rows, columns in blocks_of(mask)]
        return ScoredImage(
            np.array([confusion_matrix(mask[box], labels[box], n_classes) for box in boxes]),
            found.shifts,
            found.classes[most_likely(maps)],
            np.rint(255 * uncertainty_of(shares(maps))).astype(np.uint8),
        )

    images = thread_map(scored, range(len(batch)))
    counts = np.array([image.confusion.ravel() for image in images])
    summary = {
        "labelled": table["labelled_pixels"],
        "counted": counts.sum(axis=1),
        "least": counts.min(axis=1),
    }
    PIXEL_COUNTS.check(pd.DataFrame({"image": table["name"]} | summary))
    return put_value(images)
