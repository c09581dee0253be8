"""The task that measures how overlap holds up when things appear at another size."""

import cv2
import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import PIXEL_COUNTS
from msmodels.evaluation.segmentation import confusion_matrix
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import full_scale
from msmodels.scale_space.boxes import whole
from msmodels.scale_space.resampling import resample
from msmodels.stacking.shifting.shifts import nearest_shift
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages
from msmodels.threads import thread_map

SIZES = (0.5, 0.5**0.5, 1.0, 2**0.5, 2.0)

_TEST_PIXELS = 2**18
_LARGEST_SIDE = 512


def shift_test_images(images: StoredImages) -> StoredImages:
    """The first few images with labels, which is a random sample, as they are in order of digest."""
    table = images.table
    pixels = table["height"] * table["width"] * (table["labelled_pixels"] > 0)
    return images.take(((pixels > 0) & (pixels.cumsum() - pixels < _TEST_PIXELS)).to_numpy())


@task("shift test")
def shift_test(size: float, images: StoredImages, model: Ref) -> np.ndarray:
    """Confusion matrices on flat images resized ``size`` times: with no shift, "auto" and the true one."""
    segmenter = model.value()
    table = images.table
    n_classes = max(len(table["class_pixels"].iat[0]), int(segmenter.classes_.max()) + 1)
    true_shift = nearest_shift(segmenter.scales, size, segmenter.shift_scales)

    def scored(row: int) -> tuple[list[np.ndarray], int]:
        pixels, mask = resized_example(images, row, size)
        found = (
            segmenter.segment_conformed(Picture(pixels), shift).labels for shift in (0, "auto", true_shift)
        )
        return [confusion_matrix(mask, labels, n_classes) for labels in found], int((mask >= 0).sum())

    confusions, labelled = map(np.array, zip(*thread_map(scored, range(len(images))), strict=True))
    counted, least = confusions.sum(axis=(2, 3)).min(axis=1), confusions.min(axis=(1, 2, 3))
    PIXEL_COUNTS.check(
        pd.DataFrame({"image": table["name"], "labelled": labelled, "counted": counted, "least": least})
    )
    return confusions.sum(axis=0)


def resized_example(images: StoredImages, row: int, size: float) -> tuple[np.ndarray, np.ndarray]:
    """A flat image and its mask, or a part of large ones, with everything ``size`` times as large."""
    return _resized(*_cropped(images.images[row], images.masks[row]), size)


def _cropped(pixels: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a large image, the part around a labelled pixel near the middle of its labels."""
    labelled = mask >= 0
    rows = np.flatnonzero(labelled.any(axis=1))
    columns = np.flatnonzero(labelled[row := rows[len(rows) // 2]])
    starts = (
        max(0, min(centre - _LARGEST_SIDE // 2, side - _LARGEST_SIDE))
        for centre, side in zip((row, columns[len(columns) // 2]), mask.shape, strict=True)
    )
    box = tuple(slice(start, start + _LARGEST_SIDE) for start in starts)
    return pixels[box], mask[box]


def _resized(pixels: np.ndarray, mask: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    shape = tuple(max(1, round(side * size)) for side in mask.shape)
    values = resample(np.moveaxis(pixels, -1, 0)[:, None], shape, whole((1, *shape)))
    values = np.moveaxis(values[:, 0], 0, -1)
    resized = values if full_scale(pixels.dtype) == 1 else np.rint(values).astype(pixels.dtype)
    return resized, cv2.resize(np.array(mask), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
