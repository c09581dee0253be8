"""Which parts of one image speak for its label."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from msmodels.dissimilarity.maps.mapping import map_tiles
from msmodels.dissimilarity.parameters import Shift, Tiling
from msmodels.imaging.banded import BandedPicture
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import full_scale
from msmodels.imaging.tiling import covering_tiles

if TYPE_CHECKING:
    from msmodels.dissimilarity.classifier import DissimilarityClassifier

_PLACES = 7  # Along each side.


def evidence_for(
    classifier: DissimilarityClassifier, pixels: np.ndarray, shift: Shift | None = None, step: int = 1
) -> np.ndarray:
    """The evidence for a conformed image's label, from 0 to 1, at every ``step``-th row and column.

    For an image of several tiles it is the label's probability in the map of the image. Otherwise it is how
    far the label's log-odds fall when that place is blurred, as a share of the greatest fall.
    """
    found = classifier.assess_conformed([pixels], shift)
    number = found.classes.tolist().index(found.labels[0])
    if len(covering_tiles(pixels, classifier.tile_shape_)) > 1:
        mapped = map_tiles(classifier, BandedPicture.of(Picture(pixels)), Tiling(), shift)
        cells = mapped.lazy_mask.down.cells[::step], mapped.lazy_mask.across.cells[::step]
        return mapped.cell_probabilities[..., number][np.ix_(*cells)]

    values = np.divide(pixels, full_scale(pixels.dtype), dtype=np.float32)
    detail, (down, across) = values - _blurred(values), map(_windows, pixels.shape[:2])
    hidden = (values - detail * np.outer(*pair)[..., None] for pair in product(down, across))
    probabilities = classifier.assess_conformed(hidden, int(found.shifts[0])).probabilities
    falls = _log_odds(found.probabilities, number) - _log_odds(probabilities, number)
    down, across = (own[:, ::step] / own[:, ::step].sum(axis=0) for own in (down, across))
    spread = down.T @ falls.clip(0).reshape(_PLACES, _PLACES) @ across
    return (spread / max(spread.max(), 1e-6)).astype(np.float32)


def _windows(length: int) -> np.ndarray:
    """(places, length): overlapping windows with a flat top, and soft sides that add no edges."""
    gap = length / _PLACES
    distances = np.abs(np.arange(length) + 0.5 - gap * (np.arange(_PLACES)[:, None] + 0.5)) / gap
    return (np.sin(np.pi / 2 * (1.5 - distances).clip(0, 1)) ** 2).astype(np.float32)


def _blurred(values: np.ndarray) -> np.ndarray:
    """Only what is wider than a window is left."""
    planes = [
        cv2.resize(cv2.resize(plane, (3, 3), interpolation=cv2.INTER_AREA), plane.shape[::-1])
        for plane in np.moveaxis(values, -1, 0)
    ]
    return np.stack(planes, axis=-1)


def _log_odds(probabilities: np.ndarray, number: int) -> np.ndarray:
    others = np.delete(probabilities, number, axis=1).sum(axis=1)
    return np.log(probabilities[:, number].clip(1e-300)) - np.log(others.clip(1e-300))
