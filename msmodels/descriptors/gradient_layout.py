"""Where edges of each direction lie: the descriptor for characters, parts and other framed objects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from msmodels.batches import by_stack, stacked
from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.descriptors.figure import contrasts, small_greys
from msmodels.descriptors.vectorize import hellinger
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

    directed = True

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
        """The upright and the whole-frame variants share one descriptor's weight."""
        return super().prior / 2

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        smalls = shared(images, small_greys, 3 * SIDE // 2)
        frames = (
            by_stack(_upright, smalls) if self.upright else [cv2.resize(one, (SIDE, SIDE)) for one in smalls]
        )
        # One call filters all the frames, stacked. Neighbouring frames affect only the padding rows.
        rows = np.pad(stacked(frames), [(0, 0), (1, 1), (0, 0)], "reflect").reshape(-1, SIDE)
        slopes = [cv2.Sobel(rows, -1, x, 1 - x).reshape(len(frames), -1)[:, SIDE:-SIDE] for x in (1, 0)]
        gradients = np.stack(slopes, axis=1)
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


def _upright(stack: np.ndarray) -> Iterator[np.ndarray]:
    weights, backgrounds = contrasts(stack)
    ys, xs = (np.vander(np.arange(size, dtype=float), 3, increasing=True) for size in stack.shape[1:])
    moments = ys.T @ weights @ xs
    moments /= moments[:, :1, :1] + 1e-9
    y, x = moments[:, 1, 0], moments[:, 0, 1]
    tall = moments[:, 2, 0] - y * y + 0.1
    slant = (moments[:, 1, 1] - x * y) / tall
    wide = moments[:, 0, 2] - x * x + 0.1 - slant**2 * tall
    # The narrower side is stretched only half way, so that a 1 stays thinner than a 0.
    across, down = np.sqrt(np.sqrt([wide, tall] * np.maximum(wide, tall))) * _SPAN / SIDE
    middle = (SIDE - 1) / 2
    to_image = [across, slant * down, x - (across + slant * down) * middle, 0 * y, down, y - down * middle]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for image, matrix, background in zip(stack, np.column_stack(to_image), backgrounds.tolist(), strict=True):
        yield cv2.warpAffine(image, matrix.reshape(2, 3), (SIDE, SIDE), flags=flags, borderValue=background)
