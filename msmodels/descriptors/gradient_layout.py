"""Where edges of each direction lie: the descriptor for characters, parts and other framed objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.descriptors.embeddings import hellinger
from msmodels.descriptors.figure import ground, thumbnail
from msmodels.model_file.records import record

SIDE = 32
DIRECTIONS = 8

_SPAN = 4.6  # The frame is this many of the figure's standard deviations wide.
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)


@record("gradient-layout")
@dataclass(frozen=True)
class GradientLayout(Descriptor):
    """Gradients in 8 directions, pooled with Gaussian weights over grids of ``cells`` × ``cells``.

    The image is first brought to 32 × 32 pixels: whole, or if ``upright``, with its figure centred, unslanted
    and sized by its moments. Scales are half a cell's width in those pixels.
    """

    cells: tuple[int, ...] = (6, 4)
    upright: bool = True

    def __post_init__(self) -> None:
        self.check_range("cells", 1, 32)

    @property
    def name(self) -> str:
        return "UprightLayout" if self.upright else "FrameLayout"

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(round(SIDE / count / 2, 3) for count in self.cells)

    @property
    def prior(self) -> np.ndarray:
        """The two framings are halves of one kind of evidence."""
        return super().prior / 2

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        smalls = shared(images, thumbnail, 3 * SIDE // 2)
        frames = [_upright(small) if self.upright else cv2.resize(small, (SIDE, SIDE)) for small in smalls]
        gradients = np.array([(cv2.Sobel(frame, -1, 1, 0), cv2.Sobel(frame, -1, 0, 1)) for frame in frames])
        gradients = gradients.reshape(len(frames), 2, -1)
        # A gradient is shared between the two directions beside it, by how far its cosine exceeds theirs.
        shares = _COMPASS @ gradients
        shares -= _COMPASS[1, 0] * np.linalg.norm(gradients, axis=1, keepdims=True)
        maps = shares.clip(0, out=shares).reshape(len(frames), DIRECTIONS, SIDE, SIDE)
        pooled = np.zeros((len(frames), len(self.cells), DIRECTIONS * max(self.cells) ** 2), np.float32)
        for scale, count in enumerate(self.cells):
            cells = (_pooling(count) @ maps @ _pooling(count).T).reshape(len(frames), -1)
            pooled[:, scale, : cells.shape[1]] = cells
        return hellinger(pooled).astype(np.float16)


@cache
def _pooling(cells: int) -> np.ndarray:
    offsets = (np.arange(SIDE) + 0.5) * cells / SIDE - (np.arange(cells)[:, None] + 0.5)
    return np.exp(-2 * offsets**2).astype(np.float32)


def _upright(image: np.ndarray) -> np.ndarray:
    background = ground(image)
    moments = cv2.moments(np.abs(image - background))
    mass = moments["m00"] + 1e-9
    tall = moments["mu02"] / mass + 0.1
    slant = moments["mu11"] / mass / tall
    wide = moments["mu20"] / mass + 0.1 - slant**2 * tall
    # The narrower side is stretched only half way, so that a 1 stays thinner than a 0.
    across, down = (math.sqrt(math.sqrt(side * max(wide, tall))) * _SPAN / SIDE for side in (wide, tall))
    middle = (SIDE - 1) / 2
    to_image = [
        [across, slant * down, moments["m10"] / mass - (across + slant * down) * middle],
        [0, down, moments["m01"] / mass - down * middle],
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, np.array(to_image), (SIDE, SIDE), flags=flags, borderValue=background)
