"""What a file stores, before it is understood as a picture or as a mask."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from msmodels.imaging.limits import MAX_CHANNELS
from msmodels.imaging.origin import Origin

Pages = Literal["depth", "channels", "channels-first", "channels-last"] | None
ORIENTATION_TAG = 274


@dataclass(frozen=True)
class Raster:
    """Stored values, (rows, cols, samples) or (planes, rows, cols, samples), and how to interpret them."""

    values: np.ndarray
    """From `open_raster`, they may be a `LazyArray`."""
    white: int | None = None
    """The highest value that the file can hold, if lower than its type's, as with 12 bits in 16."""
    palette: np.ndarray | None = None
    """The colour of each value, (values, 3), or (values, 4) with alpha."""
    is_lut: bool = False
    """Whether the palette only displays the values, which are measurements."""
    ink: Literal["black", "cmyk"] | None = None
    """Set where values measure ink rather than light, so that zero is white."""
    alpha: Literal["straight", "premultiplied"] | None = None
    """Set where the last sample is opacity."""
    lossy: bool = False
    orientation: int = 1
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    nodata: float | None = None
    """The value that the file declares to mean "missing". It may be NaN."""
    channel_names: tuple[str, ...] | None = None
    """As in `Picture`: set where the samples are separate measurements, or a lone one is named."""
    geo_tags: tuple[tuple[Any, ...], ...] = ()
    coarser: Mapping[int, np.ndarray] = field(default_factory=dict)
    """The other levels of a pyramid, by how many rows and columns each of their pixels covers."""
    origin: Origin | None = None

    @property
    def is_turned(self) -> bool:
        return self.orientation in range(2, 9)

    def upright(self) -> tuple[np.ndarray, tuple[float, ...] | None]:
        """A view of the values with their EXIF orientation applied, and the spacing of its axes."""
        values, spacing = self.values, self.spacing
        if self.orientation in (5, 6, 7, 8):
            values = values.swapaxes(-3, -2)
            spacing = spacing and (*spacing[:-2], spacing[-1], spacing[-2])
        if self.orientation in (3, 4, 7, 8):
            values = np.flip(values, -3)
        if self.orientation in (2, 3, 6, 7):
            values = np.flip(values, -2)
        return values, spacing


def channel_end(shape: tuple[int, ...], pages: Pages) -> Literal["first", "last"] | None:
    """The end that ``pages`` names, or that leaves a square or far squarer image. None if neither does."""
    if pages in ("channels-first", "channels-last"):
        return "first" if pages == "channels-first" else "last"
    if max(shape[0], shape[-1]) > MAX_CHANNELS:
        return "first" if shape[0] < shape[-1] else "last"
    if_first, if_last = (max(grid) / max(1, min(grid)) for grid in (shape[1:], shape[:-1]))
    if if_first == 1 < if_last or 2 * if_first <= if_last:
        return "first"
    if if_last == 1 < if_first or 2 * if_last <= if_first:
        return "last"
    return None
