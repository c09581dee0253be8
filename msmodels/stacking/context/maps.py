"""Context: what the previous stage made of a pixel's surroundings, at several scales."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, Padding, Shape, grow
from msmodels.scale_space.derivatives import STEERING_REACH, coherence, derivatives, steered, structure
from msmodels.scale_space.gaussian import smooth
from msmodels.stacking.context.lattice import Layer, lattice, planewise_layer
from msmodels.stacking.features import ALIGNMENT, compand, shares_as_bytes
from msmodels.stacking.parameters import MAX_LATTICE_RADIUS, MAX_SCALE
from msmodels.stacking.tiling.tiled_image import TiledImage

CERTAIN = 2**16 - 1
"""Likelihood maps are uint16, (classes, planes, rows, columns), and this stands for 1."""


_FEW_MAPS = 3
_RIDGE_REACH = 32 + STEERING_REACH


@record("segmenter.context")
@dataclass(frozen=True)
class Context:
    """Likelihood maps smoothed at each σ of ``scales``, and read on a lattice ⌊stride σ + ½⌋ pixels apart.

    With ``hard_labels`` only the decision is read, as 0 or 1. An ``extended`` context reads only one of two
    complementary maps, and many maps on every other scale's lattice. It also compares a pixel with the
    classes found around it, and can do without up and down by selection along and across the maps' ridges.
    """

    scales: tuple[float, ...]
    radius: int = 1
    stride: float = 3.0
    padding: Padding = "edge"
    hard_labels: bool = False
    extended: bool = False

    def __post_init__(self) -> None:
        scales = all(0 < sigma <= MAX_SCALE for sigma in self.scales)
        if not (scales and self.radius in range(MAX_LATTICE_RADIUS + 1) and 0 < self.stride <= 3):
            raise InputError(f"The context's lattice or its scales, {self.scales}, are past the limits.")

    def read(self, maps: np.ndarray) -> np.ndarray:
        """The part of some ``maps`` that is passed on, in their own units."""
        if self.hard_labels:
            maps = np.equal.outer(np.arange(len(maps)), maps.argmax(axis=0)) * np.uint16(CERTAIN)
        return maps[1:] if self.extended and len(maps) == 2 else maps

    def likelihoods(self, maps: np.ndarray, box: Box) -> np.ndarray:
        return self.read(maps[:, *box]) * np.float32(1 / CERTAIN)

    def layers(self, image: TiledImage, maps: np.ndarray, box: Box, upright: bool = True) -> Iterator[Layer]:
        """The multi-scale decomposition of ``maps``, as far as the pixels of ``box`` read it."""
        many = self.extended and len(maps) > _FEW_MAPS
        for number, sigma in enumerate(self.scales):
            radius = 0 if many and number % 2 else self.radius
            distance = math.floor(self.stride * sigma + 0.5)
            offsets, reach = _taps(distance, radius, image.depth_spacing, upright, self.extended)
            reached = grow(box, reach, image.shape)
            level = smooth(maps, sigma, reached, image.depth_spacing or 1, self.padding, self.read)
            planes = level.refine(shares_as_bytes(level.values, CERTAIN))
            yield Layer(planes, reached, offsets, self.padding)
        if self.extended:
            yield Layer(shares_as_bytes(self.likelihoods(maps, box)), box)
        if not (upright or many):
            outer = image.around(box, _RIDGE_REACH, ALIGNMENT, planes=0)
            yield planewise_layer(
                lambda slab: chain.from_iterable(map(_ridges, self.likelihoods(maps, slab)[:, None])), outer
            )


@cache
def _taps(
    distance: int, radius: int, depth_spacing: float | None, upright: bool, extended: bool
) -> tuple[np.ndarray, Shape]:
    """The offsets of the lattice that are read, and how far they reach."""
    offsets = lattice(distance, radius, depth_spacing)
    if not upright:
        offsets = offsets[~offsets[:, 1:].any(axis=1)]
    elif extended:  # Diagonals through a volume would triple the features for little.
        offsets = offsets[(offsets[:, 0] == 0) | ~offsets[:, 1:].any(axis=1)]
    return offsets, tuple(offsets.max(axis=0).tolist())


def as_map(likelihoods: np.ndarray) -> np.ndarray:
    return (likelihoods * np.float32(CERTAIN) + np.float32(0.5)).astype(np.uint16)


def _ridges(likelihoods: np.ndarray) -> Iterator[np.ndarray]:
    """The shape of one map within each plane: its edges and ridges, and its values along and across them."""
    for sigma in (3, 1.25):
        level = smooth(likelihoods, sigma, depth_spacing=math.inf)
        responses = derivatives(level, sigma)
        yield level.refine(compand(responses[:3] / 2))
    tensor = smooth(level.refine(structure(responses)[:3]), 4, depth_spacing=math.inf)
    yield tensor.refine(compand(coherence(tensor.values)))
    yield steered(level.refine(shares_as_bytes(level.values))[0], *tensor.refine(tensor.values[1:]))
