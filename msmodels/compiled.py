"""The decorator that compiles hot loops with numba, and its cache of machine code."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would also assume that no value is infinite or NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
_CHECKSUM = b"\nsha256:"


class _CheckedFiles(IndexDataCacheFile):
    """Altered machine code would crash the process, so a checksum follows the pickle that holds it."""

    def _dump(self, value: Any) -> bytes:
        content: bytes = super()._dump(value)
        return content + _CHECKSUM + hashlib.sha256(content).digest()

    def _load_data(self, name: str) -> Any:
        content, _, checksum = Path(self._data_path(name)).read_bytes().partition(_CHECKSUM)
        return None if checksum and checksum != hashlib.sha256(content).digest() else pickle.loads(content)


class _Cache(FunctionCache):
    """A file that is damaged, or that cannot be written, costs only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would also prepare its compiler here, which takes longer than a small prediction.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise any error.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, and keep the machine code on disk.

    Kernels are serial and release the GIL, and `msmodels.threads` runs them side by side: numba's own
    parallel loops abort the process when several threads enter them. A kernel calls only kernels of
    its own file, because numba's cache does not notice a change in another.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the installation nor the home folder is writable.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)
