"""Context from an image's own colours: which class the pixels that look like this one were given."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.scale_space.boxes import Box, within
from msmodels.scale_space.edge_aware import Edges
from msmodels.scale_space.gaussian import smooth
from msmodels.stacking.context.lattice import Layer, planewise_layer
from msmodels.stacking.features import as_bytes, shares_as_bytes
from msmodels.stacking.filter_bank import opponent_colours
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.threads import thread_map

_BINS = 16
_BIN_BLUR = np.exp(-0.5 * (np.subtract.outer(range(_BINS), range(_BINS)) / 0.7) ** 2)
_STRIDE = 2
_REACH = 128
_SPREADS = ((30, 0.15), (10, 0.15), (30, 0.6))  # σ and contrast. Many classes get only the first.
_CENTRE_WIDTH = 0.22


@dataclass(frozen=True)
class ColourModel:
    """Each class's share of each colour in one image, (classes, colours). Of two, only the second's."""

    shares: np.ndarray

    @classmethod
    def of(cls, image: TiledImage, weights: Callable[[Box], np.ndarray], n_jobs: int | None) -> "ColourModel":
        """``weights`` gives each class's likelihood, as whole numbers, at a grid of the image's pixels."""

        def count(tile: Box) -> np.ndarray:
            grid = (tile[0], *(slice(-(-side.start // _STRIDE) * _STRIDE, side.stop) for side in tile[1:]))
            grid = (grid[0], *(slice(side.start, side.stop, _STRIDE) for side in grid[1:]))
            outer = image.around(tile, 4, planes=0)
            inner = within(grid, outer)
            codes = image.shared(_codes_in, outer)[inner][:, ::_STRIDE, ::_STRIDE].ravel()
            counts = np.array([np.bincount(codes, own.ravel(), _BINS**3) for own in weights(grid)])
            release(image.pixels)
            return counts

        counts = np.sum(thread_map(count, image.tiles(), n_jobs), axis=0).reshape(-1, _BINS, _BINS, _BINS)
        for _ in range(3):
            counts = (counts @ _BIN_BLUR).transpose(0, 3, 1, 2)
        counts = counts.reshape(len(counts), -1) + 1
        return cls((counts / counts.sum(axis=0))[int(len(counts) == 2) :].astype(np.float32))

    @classmethod
    def of_centre(cls, image: TiledImage, n_jobs: int | None) -> "ColourModel":
        """How much each colour belongs to the middle of the frame, where photographs have their subject."""

        def weights(grid: Box) -> np.ndarray:
            planes, rows, columns = np.ogrid[grid]
            down, across = (
                np.exp(-0.5 * (((places + 0.5) / size - 0.5) / _CENTRE_WIDTH) ** 2)
                for places, size in zip((rows, columns), image.shape[1:], strict=True)
            )
            central = np.rint(2**16 * down * across).repeat(len(planes), axis=0)
            return np.stack([2**16 - central, central])

        return cls.of(image, weights, n_jobs)

    def planes(self, image: TiledImage, box: Box) -> np.ndarray:
        """The shares of each pixel's colour, as bytes."""
        outer = image.around(box, 4, planes=0)
        return shares_as_bytes(self.shares).take(image.shared(_codes_in, outer)[within(box, outer)], axis=1)


def colour_layer(
    image: TiledImage, colour_model: ColourModel, likelihoods: Callable[[Box], np.ndarray], box: Box
) -> Layer:
    """The class shares of each pixel's colour, and likelihoods smoothed up to edges, around ``box``."""

    def describe(slab: Box) -> Iterator[np.ndarray]:
        (codes, edges), maps = image.shared(_codes_and_edges, slab), likelihoods(slab)
        by_colour, few = colour_model.shares.take(codes, axis=1), len(maps) <= 3
        for spread in _SPREADS[: 3 if few else 1]:
            yield shares_as_bytes(edges.smooth(maps, *spread))
        yield shares_as_bytes(by_colour)
        for sigma in (1.5, 4) if few else (4,):
            level = smooth(by_colour, sigma, depth_spacing=math.inf)
            yield level.refine(shares_as_bytes(level.values))
        if few:
            yield shares_as_bytes(edges.smooth(by_colour, 20, 0.15))

    return planewise_layer(describe, image.around(box, _REACH, align=16, planes=0))


def _codes_in(image: TiledImage, box: Box) -> np.ndarray:
    return _codes(_colours(image, box))


def _codes_and_edges(image: TiledImage, box: Box) -> tuple[np.ndarray, Edges]:
    """Each pixel's colour bin, and the edges between the pixels."""
    colours = _colours(image, box)
    return _codes(colours), Edges(colours)


def _colours(image: TiledImage, box: Box) -> np.ndarray:
    """At most three slightly smoothed channels: brightness and two hues, or the means of runs of channels."""
    values = image.values(box)
    if len(values) == 3:
        values = opponent_colours(values)
        values[1:] = 2 * values[1:] - 0.5
    elif len(values) > 3:
        values = np.stack([run.mean(axis=0) for run in np.array_split(values, 3)])
    for plane in values.reshape(-1, *values.shape[2:]):
        cv2.GaussianBlur(plane, (5, 5), 0.7, plane, borderType=cv2.BORDER_REPLICATE)
    return values


def _codes(colours: np.ndarray) -> np.ndarray:
    codes = np.zeros(colours.shape[1:], np.uint16)
    for channel in as_bytes(colours):
        codes = codes * np.uint16(_BINS) + channel // (256 // _BINS)
    return codes
