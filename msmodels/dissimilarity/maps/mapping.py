"""Classifying each tile of a large image, a row of tiles at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from msmodels.dissimilarity.maps.grid import TileAxis, cell_means
from msmodels.dissimilarity.maps.tile_map import LazyMask, TileMap
from msmodels.dissimilarity.parameters import Shift, Tiling
from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import resized
from msmodels.imaging.large.banded import BandedPicture
from msmodels.imaging.large.workspace import resumable_map

if TYPE_CHECKING:
    from msmodels.dissimilarity.assessment import Assessment
    from msmodels.dissimilarity.classifier import DissimilarityClassifier

_TILES_AT_ONCE = 2048
_CONTEXT_SIGMA = 0.5  # In tiles.
_TILE_REACH = 3


def map_tiles(
    classifier: DissimilarityClassifier, image: BandedPicture, tiling: Tiling, shift: Shift | None = None
) -> TileMap:
    """The map of an image that is already `conformed`."""
    shape, factor = tile_shape(classifier, tiling.tile), classifier.input_.resampling(image)
    down, across = (
        TileAxis.covering(length, max(1, round(side * factor)), tiling.overlap)
        for length, side in zip(image.shape, shape, strict=True)
    )
    if min(down.size / shape[0], across.size / shape[1]) < factor / _TILE_REACH:
        raise InputError(
            f"The image is {image.shape[1]}×{image.shape[0]}, and a tile of it would be "
            f"{shape[1] * factor:.0f}×{shape[0] * factor:.0f}. It shows too little to be mapped."
        )
    runs = _runs_of_rows(down, across)

    def assess(number: int) -> tuple[Assessment | None, np.ndarray, np.ndarray | None]:
        cutter = _Cutter(image, down.starts[runs[number]], down.size, across, factor)
        tiles = cutter.tiles()
        first = next(tiles, None)
        found = None if first is None else classifier.assess_conformed(chain([first], tiles), shift)
        return found, cutter.coverage, cutter.missing

    assessments, coverages, gaps = zip(*resumable_map(assess, len(runs), "band"), strict=True)
    if not (parts := list(filter(None, assessments))):
        raise InputError("Every pixel of the image is marked as missing.")
    found, weights = parts[0].followed_by(parts[1:]), np.concatenate(coverages)
    rows, columns = np.nonzero(weights)

    values = np.zeros((*weights.shape, len(found.classes) + 1), np.float32)
    values[rows, columns] = np.column_stack([found.probabilities, ~found.novel])
    if tiling.context:
        values[..., :-1] = _with_context(values[..., :-1], weights, _CONTEXT_SIGMA / (1 - tiling.overlap))
    means = cell_means(values, weights, down, across)
    probabilities, count = means[..., :-1], len(found.classes)
    chosen = classifier.decision_.choose(probabilities.reshape(-1, count)).reshape(means.shape[:2])
    # A tile across the border of two classes is often novel, so one tile that is not makes a cell known.
    cells = np.where(means[..., -1] > 0, chosen, count).astype(np.min_scalar_type(count + 1))
    corners = np.column_stack([down.starts[rows], across.starts[columns]])
    mask = LazyMask(
        cells, down, across, _all_missing(gaps, down.starts[[run.start for run in runs]], image), count + 1
    )
    return TileMap(found, corners, probabilities, mask, image.spacing, image.unit)


def tile_shape(classifier: DissimilarityClassifier, tile: int | None) -> tuple[int, int]:
    """The rows and columns of a tile, at the pixel size of the training images."""
    usual = classifier.tile_shape_ or classifier.image_shape_
    if tile is None:
        if usual:
            return usual
        raise InputError(
            "This model is from an earlier release, and does not know the size of its training images. "
            "Give their side with --tile, or tile= in Python."
        )
    if usual and not min(usual) / _TILE_REACH <= tile <= max(usual) * _TILE_REACH:
        raise InputError(
            f"The tile is {tile}, which cannot be compared with training images of {usual[1]}×{usual[0]}."
        )
    return tile, tile


def _runs_of_rows(down: TileAxis, across: TileAxis) -> list[slice]:
    """The rows of tiles that are assessed together."""
    height = max(1, _TILES_AT_ONCE // len(across.starts))
    return [slice(top, top + height) for top in range(0, len(down.starts), height)]


def _all_missing(
    parts: Sequence[np.ndarray | None], tops: np.ndarray, image: BandedPicture
) -> np.ndarray | None:
    if all(part is None for part in parts):
        return None
    missing = np.zeros((image.shape[0], math.ceil(image.shape[1] / 8)), np.uint8)
    for top, part in zip(tops, parts, strict=True):
        if part is not None:
            missing[top : top + len(part)] = part
    return missing


class _Cutter:
    """Cuts the tiles that start at the rows ``tops``.

    It notes meanwhile the share of each that has data, and which pixels of those rows are ``missing``.
    """

    def __init__(
        self, image: BandedPicture, tops: np.ndarray, height: int, across: TileAxis, factor: float
    ) -> None:
        self.image, self.tops, self.height, self.across, self.factor = image, tops, height, across, factor
        self.coverage = np.ones((len(tops), len(across.starts)), np.float32)
        self.missing: np.ndarray | None = None

    def tiles(self) -> Iterator[np.ndarray]:
        """Those that have any data, at the pixel size of the training images."""
        for top, coverage in zip(self.tops, self.coverage, strict=True):
            pixels, nodata = self.image.band(slice(top, top + self.height))
            if nodata is not None:
                bits, offsets = np.packbits(nodata, axis=1), self.tops - self.tops[0]
                if self.missing is None:
                    self.missing = np.zeros((offsets[-1] + self.height, bits.shape[1]), np.uint8)
                self.missing[top - self.tops[0] :][: len(bits)] = bits
            for number, left in enumerate(self.across.starts):
                box = np.s_[:, left : left + self.across.size]
                if nodata is not None:
                    coverage[number] = 1 - nodata[box].mean()
                if coverage[number]:
                    # A copy lets the band be freed while the tile waits for its batch.
                    yield pixels[box].copy() if self.factor == 1 else resized(pixels[box], 1 / self.factor)


def _with_context(probabilities: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Each tile's probabilities as a Gaussian mean over its neighbours'."""
    blurred = ndimage.gaussian_filter(probabilities * weights[..., None], (sigma, sigma, 0), mode="nearest")
    return blurred / blurred.sum(axis=-1, keepdims=True).clip(1e-30)
