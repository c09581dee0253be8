"""What one core of this machine can do at best, for the kernels to be held against."""

from functools import cache
from pathlib import Path

import numba
import numpy as np

from benchmarks.harness import Rows, table, timed
from msmodels.threads import serial_blas

_REPEATS = 30


@cache
def flops() -> float:
    """Single-precision operations a second in OpenBLAS's matrix product."""
    matrix = np.ones((1536, 1536), np.float32)
    with serial_blas():
        return 2 * len(matrix) ** 3 / timed(lambda: matrix @ matrix, _REPEATS).seconds


@cache
def bandwidth() -> float:
    """Bytes read and written a second while copying more than the caches hold."""
    source, target = np.ones((2, 2**28), np.uint8)
    return 2 * source.nbytes / timed(lambda: np.copyto(target, source), _REPEATS).seconds


@table("machine")
def limits(data: Path) -> Rows:
    """This machine's limits.

    One core, and the quickest of 30 runs.
    """
    processor = numba.core.codegen.ll.get_host_cpu_name()
    yield {"Processor": processor, "Limit": "float32 matrix product", "Rate": f"{flops() / 1e9:.0f} GFLOP/s"}
    yield {"Processor": processor, "Limit": "Memory copy", "Rate": f"{bandwidth() / 1e9:.0f} GB/s"}
