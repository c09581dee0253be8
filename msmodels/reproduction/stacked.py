"""The steps of the stacked-learning experiments: sizes, the template, and the methods compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from msmodels.evaluation.segmentation import confusion_matrix, overlap
from msmodels.imaging.pixels import full_scale
from msmodels.reproduction.crf import crf_labels
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.threads import thread_map

OBJECT = 1
CRF_WEIGHTS = (0.5, 1, 2, 4, 8, 16, 32, 64)

LEAST_LIKELIHOOD = 1e-3


def resized(
    pixels: np.ndarray, mask: np.ndarray, size: tuple[int | None, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels are resampled with a Lanczos filter, and the mask takes the label that weighs most in it."""
    rows, columns = size
    target = (columns, rows or max(1, round(columns * mask.shape[0] / mask.shape[1])))

    def resampled(plane: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(target, Image.Resampling.LANCZOS))

    values = np.stack([resampled(channel) for channel in np.moveaxis(pixels, -1, 0)], axis=-1)
    if pixels.dtype.kind == "u":
        values = np.rint(values).clip(0, full_scale(pixels.dtype))
    labels = np.unique(mask)
    return values.astype(pixels.dtype), labels[np.argmax([resampled(mask == n) for n in labels], axis=0)]


def template(areas: np.ndarray, count: int) -> np.ndarray:
    """The positions of the ``count`` objects that are nearest in size, among the larger half.

    The shifts only lead to smaller objects than the template's, so it has to be made of large ones.
    """
    order = np.argsort(areas, kind="stable")[-max(count, len(areas) // 2) :]
    runs = np.lib.stride_tricks.sliding_window_view(order, count)
    return np.sort(runs[np.argmax(areas[runs[:, 0]] / np.maximum(areas[runs[:, -1]], 1e-9))])


def crf_weight(segmenter: MSSLSegmenter, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> float:
    """The weight of the pairwise term that gives the training images the largest IoU."""

    def confusions(row: int) -> list[np.ndarray]:
        found = _crf(segmenter, images[row], CRF_WEIGHTS)
        return [confusion_matrix(masks[row], labels, 2) for labels in found]

    return CRF_WEIGHTS[
        int(overlap(np.sum(thread_map(confusions, range(len(images))), axis=0), OBJECT).argmax())
    ]


def methods(
    segmenter: MSSLSegmenter, image: np.ndarray, shifts: Sequence[int], weight: float | None
) -> dict[str, np.ndarray]:
    """Each method's class numbers for one image. Without a ``weight`` there is no CRF."""
    found = {"adaboost": segmenter.segment(image, n_stages=1).numbers}
    if weight is not None:
        found["crf"] = _crf(segmenter, image, [weight])[0]
    found["mssl"] = segmenter.segment(image, shift=0).numbers
    return found | {"mssl-shift": segmenter.segment(image, shift=shifts).numbers}


def log_likelihoods(segmenter: MSSLSegmenter, image: np.ndarray, **how: Any) -> np.ndarray:
    """(rows, columns, classes), from ln `LEAST_LIKELIHOOD` to 0."""
    return np.log(np.maximum(segmenter.segment(image, **how).likelihoods, LEAST_LIKELIHOOD))


def _crf(segmenter: MSSLSegmenter, image: np.ndarray, weights: Sequence[float]) -> list[np.ndarray]:
    costs = -log_likelihoods(segmenter, image, n_stages=1)
    colours, log_odds = image.astype(np.float32), costs[..., 1 - OBJECT] - costs[..., OBJECT]
    return [crf_labels(colours, log_odds, weight).astype(np.uint8) for weight in weights]
