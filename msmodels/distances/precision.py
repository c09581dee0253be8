"""Features are kept in half precision and compared in single."""

import numpy as np

from msmodels.compiled import kernel

_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def in_single(values: np.ndarray) -> np.ndarray:
    """A contiguous ``float32`` copy. NumPy widens ``float16`` several times slower than a table does."""
    if values.dtype != np.float16:
        return np.array(values, np.float32, order="C")
    result = np.empty(values.shape, np.float32)
    _look_up(_HALVES, values.flatten().view(np.uint16), result.reshape(-1))
    return result


@kernel
def _look_up(table: np.ndarray, positions: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(result)):
        result[i] = table[positions[i]]
