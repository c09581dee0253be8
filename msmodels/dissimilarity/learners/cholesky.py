"""Cholesky factors, by SciPy's LAPACK. Its own wrappers hold the GIL, which stops every other thread."""

import ctypes
from dataclasses import dataclass

import numpy as np
from numba.extending import get_cython_function_address


@dataclass(frozen=True)
class Cholesky:
    """The lower triangle of the column-major ``factor`` is L, for a matrix L Lᵀ."""

    factor: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, added: float) -> "Cholesky | None":
        """The factor of a symmetric ``matrix + added · I``, or None if that is not positive definite."""
        factor, size = matrix.copy().T, len(matrix)
        factor[np.diag_indices(size)] += added
        return None if _lapack("potrf", factor.dtype, b"L", size, factor, size) else cls(factor)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """X for which L Lᵀ X is ``right``."""
        solution, (size, count) = np.array(right, self.factor.dtype, order="F"), right.shape
        assert size == len(self.factor)
        _lapack("potrs", solution.dtype, b"L", size, count, self.factor, size, solution, size)
        return solution

    def inverse(self) -> np.ndarray:
        root, size = np.triu(self.factor.T).T, len(self.factor)
        _lapack("trtri", root.dtype, b"L", b"N", size, root, size)
        return root.T @ root


def _lapack(routine: str, dtype: np.dtype, *arguments: bytes | int | np.ndarray) -> int:
    """Call a routine in the precision of ``dtype``, and return its status. Arguments go by reference."""
    name = {"float32": "s", "float64": "d"}[dtype.name] + routine
    status = np.zeros(1, np.intc)
    arrays = [np.asarray(one, np.intc if isinstance(one, int) else None) for one in (*arguments, status)]
    assert all(array.flags.f_contiguous for array in arrays)
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))
    signature(get_cython_function_address("scipy.linalg.cython_lapack", name))(
        *(a.ctypes.data for a in arrays)
    )
    return int(status[0])
