"""The probe: a linear map from a patch's vector to the classes in each part of the patch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.pretrained.recent import recent
from msmodels.scale_space.boxes import Box, Shape
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.score_sources import as_leads
from msmodels.stacking.tiling.storage import allocate
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.threads import serial_blas


@record("pretrained.probe")
@dataclass(frozen=True)
class Probe:
    """``weights`` is (1 + length, cells, cells, classes), intercepts first. A patch is cut into cells."""

    patches: Patches
    weights: np.ndarray

    def __post_init__(self) -> None:
        if self.weights.ndim != 4 or self.weights.shape[1] != self.weights.shape[2]:
            raise ValueError("a probe's weights have the wrong shape")

    def class_scores(self, image: TiledImage, n_jobs: int | None = None) -> np.ndarray:
        """The image's scores, from one pass of the network, of which only a few windows are in memory."""

        @serial_blas()
        def compute() -> tuple[np.ndarray]:
            scores = self.blank(self.patches.grid(image.shape))
            for box, tokens in self.patches.tokens(image, n_jobs):
                scores[:, *self.cells(box)] = self(tokens)
            return (scores,)

        return recent((self.patches, self._digest, image.normalization, digest(image.pixels)), compute)[0]

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """The class scores of vectors (planes, rows, columns, length or more)."""
        planes, rows, columns, _ = tokens.shape
        length, cells = len(self.weights) - 1, self.weights.shape[1]
        scores = np.tensordot(tokens[..., :length].astype(np.float32), self.weights[1:], 1) + self.weights[0]
        return as_leads(scores.transpose(5, 0, 1, 3, 2, 4).reshape(-1, planes, rows * cells, columns * cells))

    def blank(self, grid: Shape) -> np.ndarray:
        """An empty array for the class scores of a grid of patches."""
        _, cells, _, n_classes = self.weights.shape
        return allocate((n_classes - (n_classes == 2), grid[0], grid[1] * cells, grid[2] * cells), np.uint8)

    def cells(self, box: Box) -> Box:
        return in_cells(box, self.weights.shape[1])

    @cached_property
    def _digest(self) -> str:
        return digest(self.weights)


def in_cells(box: Box, cells: int) -> Box:
    """A box of patches, where each has so many cells along a side."""
    return (box[0], *(slice(side.start * cells, side.stop * cells) for side in box[1:]))
