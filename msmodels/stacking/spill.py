"""The feature planes of a large image's tiles, kept on disk so that the next stage need not compute them."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Hashable

import numpy as np

MAX_BYTES = 2**32

_SHARE_OF_FREE_SPACE = 1 / 4


class Spill:
    """A nameless temporary file that takes tiles while there is room."""

    def __init__(self) -> None:
        self._room = min(MAX_BYTES, _SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free)
        self._places: dict[Hashable, tuple[int, tuple[int, ...]]] = {}
        self._lock, self._file = threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, key: Hashable, planes: np.ndarray, wanted: np.ndarray) -> None:
        """Keep those of the uint8 ``planes`` that are ``wanted``. The others come back as zeros."""
        size = planes[0].size
        with self._lock:
            if size * wanted.sum() > self._room:
                return
            self._room -= size * wanted.sum()
            start = self._file.seek(0, os.SEEK_END)
            self._file.truncate(start + planes.size)
            for number in np.flatnonzero(wanted).tolist():
                self._file.seek(start + number * size)
                self._file.write(np.ascontiguousarray(planes[number]).data)
            self._file.flush()
            self._places[key] = start, planes.shape

    def get(self, key: Hashable) -> np.ndarray | None:
        """What was kept. It is mapped, and so leaves memory when it is dropped."""
        with self._lock:
            place = self._places.get(key)
            return None if place is None else np.asarray(np.memmap(self._file, np.uint8, "r", *place))
