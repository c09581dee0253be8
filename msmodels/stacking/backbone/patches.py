"""An image as the network sees it: a grid of patches, each with a long vector."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from msmodels.model_file.records import record
from msmodels.pretrained.backbone import Backbone
from msmodels.scale_space.boxes import Box, Shape, extent, grow, within
from msmodels.scale_space.resampling import resized
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.threads import thread_imap

WINDOW = 37
"""The most patches along the side of a window, which also sees `MARGIN` more on every side."""
MARGIN = 3

_EARLY, _LATE = (1 / 6, 1 / 3, 1 / 2), (2 / 3, 1)
_FEWEST_PATCHES = 600
_MOST_PIXELS = 2**20
_LEAST_ZOOM, _WORTHWHILE_ZOOM, _MOST_ZOOM = 0.25, 1.5, 4.0


@record("pretrained.patches")
@dataclass(frozen=True)
class Patches:
    """The tokens of some blocks, side by side, for an image enlarged ``zoom`` times.

    Early blocks place edges, which takes many patches, and ``late`` ones name things, which takes few. So a
    small image meets the late blocks at half the zoom, though never below its own size.
    """

    backbone: Backbone
    zoom: float
    early: tuple[int, ...]
    late: tuple[int, ...]

    def __post_init__(self) -> None:
        if not _LEAST_ZOOM <= self.zoom <= _MOST_ZOOM or not self.early:
            raise ValueError("a backbone's zoom or blocks are out of range")

    @classmethod
    def suiting(cls, backbone: Backbone, shapes: Sequence[Shape]) -> "Patches":
        """Small training images are enlarged and huge ones reduced. All later images get the same zoom."""
        network, area = backbone.network, float(np.median([math.prod(shape[-2:]) for shape in shapes]))
        enlarged = network.patch * math.sqrt(_FEWEST_PATCHES / area)
        zoom = enlarged if enlarged >= _WORTHWHILE_ZOOM else min(1, math.sqrt(_MOST_PIXELS / area))
        # In steps, so that a few more images rarely move it and cached work stays.
        zoom = float(np.clip(round(4 * zoom) / 4, _LEAST_ZOOM, _MOST_ZOOM))
        early = network.blocks_at(_EARLY)
        return cls(
            backbone, zoom, early, tuple(block for block in network.blocks_at(_LATE) if block > early[-1])
        )

    @property
    def length(self) -> int:
        return sum(self.lengths)

    @cached_property
    def lengths(self) -> list[int]:
        """The length of each block's tokens."""
        network = self.backbone.network
        blank = np.zeros((2 * network.patch, 2 * network.patch, 3), np.float32)
        return [len(summary) for summary, _ in network(blank, self.early + self.late)]

    def first(self, count: int) -> "Patches":
        """With only the first ``count`` blocks, after which the network stops."""
        return replace(self, early=self.early[:count], late=self.late[: max(0, count - len(self.early))])

    def grid(self, shape: Shape) -> Shape:
        """The (planes, rows, columns) of patches that cover an image exactly."""
        return (
            shape[0],
            *(max(2, round(side * self.zoom / self.backbone.network.patch)) for side in shape[1:]),
        )

    def tokens(self, image: TiledImage, n_jobs: int | None) -> Iterator[tuple[Box, np.ndarray]]:
        """Each of the `windows` with its ``float16`` vectors, (1, rows, columns, length)."""
        boxes = windows(self.grid(image.shape))
        return zip(boxes, thread_imap(lambda box: self._window(image, box), boxes, n_jobs), strict=True)

    def _window(self, image: TiledImage, box: Box) -> np.ndarray:
        network, grid = self.backbone.network, self.grid(image.shape)
        seen = grow(box, (0, MARGIN, MARGIN), grid)
        planes = image.resampled(
            tuple(side * network.patch for side in grid[1:]),
            (seen[0], *(slice(side.start * network.patch, side.stop * network.patch) for side in seen[1:])),
        )
        release(image.pixels)
        fine, picture = extent(seen)[1:], np.moveaxis(planes[:, 0], 0, -1)
        if self.zoom <= 1 or not self.late:
            layers = [tokens for _, tokens in network(picture, self.early + self.late)]
        else:
            coarse = [max(2, round(side / min(2, self.zoom))) * network.patch for side in fine]
            layers = [tokens for _, tokens in network(picture, self.early)]
            layers += [resized(tokens, fine) for _, tokens in network(resized(picture, coarse), self.late)]
        return np.concatenate(layers, axis=-1, dtype=np.float16)[None][within(box, seen)]


def windows(grid: Shape) -> list[Box]:
    """Each plane of a grid in equal parts, which depend on nothing but its size."""
    depth, *sides = grid
    edges = [np.linspace(0, side, math.ceil(side / WINDOW) + 1).astype(int).tolist() for side in sides]
    return list(product(*([slice(*pair) for pair in pairwise(cuts)] for cuts in (range(depth + 1), *edges))))
