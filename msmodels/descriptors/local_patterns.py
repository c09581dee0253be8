"""Texture as local binary patterns, which tell its direction and which exposure and gamma hardly disturb."""

from dataclasses import dataclass

import numpy as np

from msmodels.compiled import kernel
from msmodels.descriptors.embeddings import hellinger
from msmodels.descriptors.jets import FLAT
from msmodels.descriptors.pyramid import MARGIN, Level, PyramidDescriptor
from msmodels.model_file.records import record

_RINGS = np.array(
    [
        [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)],
        [(0, 3), (-2, 2), (-3, 0), (-2, -2), (0, -3), (2, -2), (3, 0), (2, 2)],
    ]
)


@record("local-patterns")
@dataclass(frozen=True)
class LocalPatterns(PyramidDescriptor):
    """How often each of the 256 patterns of brighter neighbours occurs, at radius 1 and at radius 3."""

    tally_shape = (len(_RINGS), 256)

    def tally(self, level: Level, total: np.ndarray) -> None:
        _count_patterns(level.fine, level.step, total)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        return hellinger(tallies).reshape(*tallies.shape[:2], -1)


@kernel
def _count_patterns(image: np.ndarray, step: int, counts: np.ndarray) -> None:
    width = image.shape[1] - 2 * MARGIN
    code = np.zeros(width, np.uint8)
    for row in range(MARGIN, len(image) - MARGIN, step):
        centre = image[row, MARGIN:]
        for ring in range(len(_RINGS)):
            for k in range(8):  # Eight shifts push out the bits of the ring before.
                neighbour = image[row + _RINGS[ring, k, 0], MARGIN + _RINGS[ring, k, 1] :]
                for j in range(width):
                    code[j] = 2 * code[j] + (neighbour[j] - centre[j] > np.float32(FLAT))
            for j in range(width):
                counts[ring, code[j]] += 1
