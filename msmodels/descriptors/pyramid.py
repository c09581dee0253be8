"""An image pyramid with levels half an octave apart, so that the same filters serve every scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np

from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.descriptors.vectorize import means_and_spreads
from msmodels.scale_space.ragged import Planes

STEP = math.sqrt(2)
MARGIN = 3
SIGMAS = (1.0, 1.9, 3.7)
"""About how far a level's three planes are blurred, in its own pixels."""

FAINTEST_CONTRAST = 1e-3
"""A plane is standardised so that exposure drops out, but one that varies less than this stays flat."""


class Level(NamedTuple):
    """Images at one magnification and three blurs: the values of `Planes` mirrored for `MARGIN` pixels.

    Each row of ``layout`` has an image's start among the values, its rows and columns, and a step.
    Neighbouring rows are highly correlated, so statistics read only every step-th row.
    """

    fine: np.ndarray
    middle: np.ndarray
    coarse: np.ndarray
    layout: np.ndarray


@dataclass(frozen=True)
class PyramidDescriptor(Descriptor):
    """Statistics of each level, which `tally` gathers and `embed` turns into vectors."""

    levels: int = 6

    shiftable: ClassVar[bool] = True
    pooled: ClassVar[bool] = True
    weight: ClassVar[float] = 0.6
    """The sum of its priors. The built-in ones overlap in what they see."""

    tally_shape: ClassVar[tuple[int, ...]]
    tally_type: ClassVar[type] = np.int64

    def __post_init__(self) -> None:
        self.check_range("levels", 1, 24)

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(round(STEP**level, 3) for level in range(self.levels))

    @property
    def prior(self) -> np.ndarray:
        """Each level has half the pixels of the last, and noisier statistics."""
        shares = 0.5 ** np.arange(self.levels)
        return self.weight * shares / shares.sum()

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return self.of_levels(images).swapaxes(0, 1).astype(np.float16, order="C")

    def of_levels(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """(levels, images, length)."""
        return shared(images, _embedded, self)

    def tally(self, level: Level, totals: np.ndarray) -> None:
        raise NotImplementedError

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        """(levels, images, *tally_shape) to (levels, images, length)."""
        raise NotImplementedError


@dataclass(frozen=True)
class DirectedPyramidDescriptor(PyramidDescriptor):
    """One whose entries change places when the image is turned or mirrored.

    Unless it is ``directed``, it keeps only the mean and the spread of the entries that take each other's
    place. The spread still shows how strong a texture's direction is, but not which it is.
    """

    directed: bool = True

    orbits: ClassVar[np.ndarray]
    """For each entry, a number that it shares with those whose place it can take."""

    @property
    def name(self) -> str:
        return "Directed" * self.directed + type(self).__name__

    def of_levels(self, images: Sequence[np.ndarray]) -> np.ndarray:
        vectors = shared(images, _embedded, replace(self, directed=True))
        return vectors if self.directed else means_and_spreads(vectors, self.orbits)


def _embedded(images: Sequence[np.ndarray], descriptor: PyramidDescriptor) -> np.ndarray:
    levels = descriptor.levels
    tallies: np.ndarray = np.zeros((levels, len(images), *descriptor.tally_shape), descriptor.tally_type)
    for totals, level in zip(tallies, shared(images, pyramid, levels), strict=True):
        descriptor.tally(level, totals)
    return descriptor.embed(tallies)


def pyramid(images: Sequence[np.ndarray], count: int) -> list[Level]:
    """``count`` levels, each `STEP` times smaller than the last, and all as sharp in their own pixels.

    It takes each pixel's brightest channel, which keeps what only one channel shows and ignores a tint.
    """
    channels = shared(images, Planes.of_channels)
    brightest = Planes(reduce(np.maximum, (channel.values for channel in channels)), channels[0].shapes)
    levels = [brightest.standardised(FAINTEST_CONTRAST).blurred(5, 0.65)]
    for index in range(1, count):
        # Halving keeps to the pixel grid, so only the second level is interpolated.
        source, factor, taps, sigma = (levels[0], STEP, 3, 0.52) if index == 1 else (levels[-2], 2, 5, 1.02)
        levels.append(source.blurred(taps, sigma).shrunk(factor))
    return [_level(planes) for planes in levels]


def _level(planes: Planes) -> Level:
    fine, sizes = planes.mirrored(MARGIN), planes.shapes.prod(axis=1)
    middle = fine.blurred(11, 1.6)
    layout = np.column_stack([fine.starts[:-1], fine.shapes, 1 + (sizes > 2**14) + (sizes > 2**17)])
    return Level(fine.values, middle.values, middle.blurred(19, 3.2).values, layout)
