"""Which parts of one image speak for its label."""

from __future__ import annotations

import math
from itertools import chain, product
from typing import TYPE_CHECKING

import numpy as np

from msmodels.dissimilarity.features import Features, describe
from msmodels.dissimilarity.maps.grid import TileAxis
from msmodels.dissimilarity.maps.mapping import map_tiles
from msmodels.dissimilarity.parameters import Shift, Tiling
from msmodels.imaging.large.banded import BandedPicture
from msmodels.imaging.picture import Picture
from msmodels.imaging.tiling import covering_tiles

if TYPE_CHECKING:
    from msmodels.dissimilarity.classifier import DissimilarityClassifier

_WINDOWS_A_SIDE = 5
_SMALLEST_WINDOW = 4
_WINDOW_SHARE = 0.2


def evidence_for(
    classifier: DissimilarityClassifier, pixels: np.ndarray, shift: Shift | None = None, step: int = 1
) -> np.ndarray:
    """The evidence for a conformed image's label, from 0 to 1, at every ``step``-th row and column.

    For an image of several tiles it is the label's probability in the map of the image. Otherwise it is how
    much the label's log-odds rise when the image's features move towards those of the window at that place:
    0 for the median window and below, and 1 for the best.
    """
    found = classifier.assess_conformed([pixels], shift)
    number = found.classes.tolist().index(found.labels[0])
    if len(covering_tiles(pixels, classifier.tile_shape_)) > 1:
        mapped = map_tiles(classifier, BandedPicture.of(Picture(pixels)), Tiling(), shift)
        cells = mapped.lazy_mask.down.cells[::step], mapped.lazy_mask.across.cells[::step]
        return mapped.cell_probabilities[..., number][np.ix_(*cells)]

    (row_cuts, down), (column_cuts, across) = map(_windows, pixels.shape[:2])
    windows = (pixels[box] for box in product(row_cuts, column_cuts))
    descriptors = classifier.prototypes_.features.descriptors
    described = describe(chain([pixels], windows), descriptors, classifier.normalization_, classifier.n_jobs)
    # A window alone is unlike any training image, so it only moves the whole image's features a little.
    moved = tuple(
        (1 - _WINDOW_SHARE) * own[:1].astype(np.float32) + _WINDOW_SHARE * own[1:].astype(np.float32)
        for own in described.vectors
    )
    assessed = classifier.assess_features(Features(descriptors, moved), int(found.shifts[0]))
    odds = _log_odds(assessed.probabilities, number).reshape(len(down), len(across))
    spread = (down[:, ::step].T @ (odds - np.median(odds)) @ across[:, ::step]).clip(0)
    return (spread / max(spread.max(), 1e-3)).astype(np.float32)


def _windows(length: int) -> tuple[list[slice], np.ndarray]:
    """Windows along one side, and their weights at each pixel, (windows, length), which sum to 1."""
    axis = TileAxis.covering(length, max(math.ceil(length / _WINDOWS_A_SIDE), _SMALLEST_WINDOW), 0.5)
    centres = axis.starts + (axis.size - 1) / 2
    weights = np.exp(-2 * ((np.arange(length) - centres[:, None]) / (axis.size / 1.5)) ** 2)
    return [slice(start, start + axis.size) for start in axis.starts], weights / weights.sum(axis=0)


def _log_odds(probabilities: np.ndarray, number: int) -> np.ndarray:
    others = np.delete(probabilities, number, axis=1).sum(axis=1)
    return np.log(probabilities[:, number].clip(1e-300)) - np.log(others.clip(1e-300))
