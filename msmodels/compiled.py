"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would also assume that no value is infinite or NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, and keep the machine code on disk.

    Kernels are serial and release the GIL, and `msmodels.threads` runs them side by side: numba's own
    parallel loops abort the process when several threads enter them. A kernel calls only kernels of
    its own file, because numba's cache does not notice a change in another.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))
