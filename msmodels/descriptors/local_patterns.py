"""Texture as local binary patterns, which no change of exposure or gamma disturbs."""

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
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# A ring with one bright arc is known by the arc's length, 0 to 8. All other rings are 9.
_EDGES = np.abs(np.diff(_BITS.astype(int), append=_BITS[:, :1])).sum(axis=1)
_ARCS = np.where(_EDGES <= 2, _BITS.sum(axis=1), 9).astype(np.uint32)


@record("local-patterns")
@dataclass(frozen=True)
class LocalPatterns(PyramidDescriptor):
    """The joint histogram of the uniform patterns at radii 1 and 3, and of whether the centre is bright."""

    tally_shape = (10, 10, 2)

    def tally(self, level: Level, total: np.ndarray) -> None:
        _count_patterns(level.fine, level.step, total)

    def embed(self, tallies: np.ndarray) -> np.ndarray:
        return hellinger(tallies.reshape(*tallies.shape[:2], -1))


@kernel
def _count_patterns(image: np.ndarray, step: int, counts: np.ndarray) -> None:
    width = image.shape[1] - 2 * MARGIN
    codes = np.zeros((2, width), np.uint8)
    for row in range(MARGIN, len(image) - MARGIN, step):
        centre = image[row, MARGIN:]
        for ring in range(2):
            code = codes[ring]
            for k in range(8):  # Eight shifts push out the bits of the row before.
                neighbour = image[row + _RINGS[ring, k, 0], MARGIN + _RINGS[ring, k, 1] :]
                for j in range(width):
                    code[j] = 2 * code[j] + (neighbour[j] - centre[j] > np.float32(FLAT))
        for j in range(width):
            counts[_ARCS[codes[0, j]], _ARCS[codes[1, j]], np.uint8(centre[j] > 0)] += 1
