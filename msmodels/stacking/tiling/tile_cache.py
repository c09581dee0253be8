"""The feature planes of a large image's tiles, kept on disk so that the next stage need not compute them."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Hashable
from contextlib import suppress

import numpy as np

MAX_BYTES = 2**32

_SHARE_OF_FREE_SPACE = 1 / 4
_FEW_PLANES = 8

_lock = threading.Lock()
_caches: "weakref.WeakSet[TileCache]" = weakref.WeakSet()


class TileCache:
    """A nameless temporary file that takes tiles while there is room, which all in the process share."""

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, tuple[int, ...], list[int]]] = {}
        self._size, self._file = 0, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        with _lock:
            _caches.add(self)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Another process starts with an empty one."""
        return TileCache, ()

    def put(self, key: Hashable, planes: np.ndarray, wanted: np.ndarray) -> None:
        """Keep those of the uint8 ``planes`` that are ``wanted``. The others come back as zeros."""
        size, numbers = planes[0].size, np.flatnonzero(wanted).tolist()
        with _lock, suppress(OSError):  # What a full disk refuses is computed again.
            used, free = sum(cache._size for cache in _caches), shutil.disk_usage(tempfile.gettempdir()).free
            # A few planes, such as a network's scores, save much time for the room that they take.
            most = math.inf if len(planes) <= _FEW_PLANES else MAX_BYTES
            if used + size * len(numbers) > min(most, _SHARE_OF_FREE_SPACE * (used + free)):
                return
            self._size += size * len(numbers)
            start = self._file.seek(0, os.SEEK_END)
            for number in numbers:
                if self._file.write(np.ascontiguousarray(planes[number]).data) < size:
                    return
            self._places[key] = start, planes.shape, numbers

    def get(self, key: Hashable) -> np.ndarray | None:
        """What was kept. The file has no holes, because reading one on a full disk can be a bus error."""
        with _lock:
            if key not in self._places:
                return None
            start, shape, numbers = self._places[key]
            kept = np.memmap(self._file, np.uint8, "r", start, (len(numbers), *shape[1:])) if numbers else 0
        if len(numbers) == shape[0]:
            return np.asarray(kept)
        planes = np.zeros(shape, np.uint8)
        planes[numbers] = kept
        return planes
