"""Shortening the imports with which a command starts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from msmodels.flows import RARE_COLLECTION


@contextmanager
def collecting_no_garbage() -> Iterator[None]:
    """What imports create lasts, so it is never searched. A program that calls `main` keeps its own way."""
    if gc.get_threshold()[0] != RARE_COLLECTION:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        """Whatever is asked of it comes from the real module."""
        _withdraw(self)
        return getattr(import_module(self.__name__), name)


@contextmanager
def deferring(name: str) -> Iterator[None]:
    """In this block ``import scipy.stats``, say, costs nothing, since SciPy imports it again on first use.

    No other thread may import it meanwhile.
    """
    placeholder = _Deferred(name)
    sys.modules.setdefault(name, placeholder)
    try:
        yield
    finally:
        _withdraw(placeholder)


def _withdraw(placeholder: ModuleType) -> None:
    if sys.modules.get(placeholder.__name__) is placeholder:
        del sys.modules[placeholder.__name__]
