"""Maps that move to disk when they are too large for memory."""

import math
import mmap
import tempfile

import numpy as np
from numpy.typing import DTypeLike

MAX_BYTES_IN_MEMORY = 2**27


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array of zeros. A large one lives in a nameless temporary file, which goes when the array does."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= MAX_BYTES_IN_MEMORY:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def release(*arrays: np.ndarray | None) -> None:
    """Hand the pages of arrays on disk back to the system, or every page ever read would stay resident."""
    for array in arrays:
        while isinstance(array, np.ndarray) and not isinstance(array.base, mmap.mmap):
            array = array.base
        # Changes to a copy-on-write map exist only in memory.
        if isinstance(array, np.memmap) and array.mode != "c" and hasattr(array.base, "madvise"):
            array.base.madvise(mmap.MADV_DONTNEED)
