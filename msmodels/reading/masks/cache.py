"""Masks are needed twice: first for the values of them all, and then for their labels."""

from pathlib import Path

from msmodels.reading.masks.files import RawMask, read_mask

_KEPT_BYTES = 2**25


class MaskCache:
    """Reads ``count`` masks, and keeps them decoded if they are small enough for all to fit in memory."""

    def __init__(self, count: int) -> None:
        self._largest = _KEPT_BYTES // max(count, 1)
        self._kept: dict[Path, RawMask] = {}

    def read(self, path: Path) -> RawMask:
        mask = self._kept.get(path) or read_mask(path)
        if mask.positions.nbytes <= self._largest:
            self._kept[path] = mask
        return mask
