"""Texture as local binary patterns, which are robust to exposure and gamma."""

from dataclasses import dataclass

import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.jets import FLAT
from msmodels.descriptors.pyramid import MARGIN, DirectedPyramidDescriptor, Level
from msmodels.descriptors.vectorize import hellinger
from msmodels.model_file.records import record

_RINGS = np.array(
    [
        [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)],
        [(0, 3), (-2, 2), (-3, 0), (-2, -2), (0, -3), (2, -2), (3, 0), (2, 2)],
    ]
)


def _orbits() -> np.ndarray:
    """Each pattern's lowest code under quarter turns and mirrors, for one ring after the other."""
    places = np.arange(8)
    bits = (np.arange(256)[:, None] >> places[::-1]) & 1
    moved = [bits[:, (sign * places + turn) % 8] for sign in (1, -1) for turn in range(0, 8, 2)]
    lowest = np.packbits(moved, axis=-1).min(axis=0).ravel()
    return (lowest + 256 * np.arange(len(_RINGS))[:, None]).ravel()


@record("local-patterns")
@dataclass(frozen=True)
class LocalPatterns(DirectedPyramidDescriptor):
    """How often each of the 256 patterns of brighter neighbours occurs, at radius 1 and at radius 3."""

    tally_shape = (len(_RINGS), 256)
    orbits = _orbits()

    def tally(self, level: Level, totals: np.ndarray) -> None:
        _count_patterns(level.fine, level.layout, totals)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        return hellinger(tallies).reshape(*tallies.shape[:2], -1)


@kernel
def _count_patterns(values: np.ndarray, layout: np.ndarray, counts: np.ndarray) -> None:
    for image in range(len(layout)):
        start, rows, pitch, step = layout[image]
        code = np.zeros(pitch - 2 * MARGIN, np.uint8)
        for row in range(MARGIN, rows - MARGIN, step):
            first = start + row * pitch + MARGIN
            centre = values[first:]
            for ring in range(len(_RINGS)):
                for k in range(8):  # Eight shifts push out the bits of the ring before.
                    neighbour = values[first + _RINGS[ring, k, 0] * pitch + _RINGS[ring, k, 1] :]
                    for j in range(len(code)):
                        code[j] = 2 * code[j] + (neighbour[j] - centre[j] > np.float32(FLAT))
                for j in range(len(code)):
                    counts[image, ring, code[j]] += 1
