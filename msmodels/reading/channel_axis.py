"""Which end of an array with three axes holds its channels."""

from typing import Literal

from msmodels.reading.limits import MAX_CHANNELS
from msmodels.reading.raster import Pages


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
