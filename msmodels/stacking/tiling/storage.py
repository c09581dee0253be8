"""Maps that move to disk when they are too large for memory."""

import math
import mmap
import os
import tempfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from msmodels.imaging.large.lazy import LazyArray, Region

MAX_BYTES_IN_MEMORY = 2**27

_BYTES_AT_ONCE = 2**24


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array of zeros. A large one lives in a nameless temporary file, which goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= MAX_BYTES_IN_MEMORY:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile(buffering=0) as file:
            _reserve(file, size)
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
    except OSError as error:
        need = (
            f"{error.strerror}. A large image needs {size / 1e6:,.0f} MB more in the folder that TMPDIR sets"
        )
        raise OSError(error.errno, need, tempfile.gettempdir()) from error


def _reserve(file: IO[bytes], size: int) -> None:
    """Writing to a mapped file for which the disk has no room kills the process with a bus error."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        while missing := size - file.tell():
            file.write(bytes(min(missing, _BYTES_AT_ONCE)))


def allocate_each(shapes: Sequence[tuple[int, ...]], dtype: DTypeLike) -> list[np.ndarray]:
    """Parts of one array, which moves to disk if they are large together."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    parts = np.split(allocate((int(ends[-1]),), dtype), ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def by_region(array: np.ndarray) -> Any:
    """An array that may lie on disk, for a reader that slices it and does not `release` it."""

    def read(region: Region) -> np.ndarray:
        values = array[region].copy()
        release(array)
        return values

    return LazyArray(array.shape, array.dtype, read)


def release(*arrays: np.ndarray | None) -> None:
    """Hand the pages of arrays on disk back to the system, or every page ever read would stay resident."""
    for array in arrays:
        while isinstance(array, np.ndarray) and not isinstance(array.base, mmap.mmap):
            array = array.base
        # Changes to a copy-on-write map exist only in memory.
        if isinstance(array, np.memmap) and array.mode != "c" and hasattr(array.base, "madvise"):
            array.base.madvise(mmap.MADV_DONTNEED)
