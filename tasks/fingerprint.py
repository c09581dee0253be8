"""Cache keys: digests of a stage's arguments, of the code it runs and of the libraries under that."""

import ast
import dataclasses
import hashlib
import importlib.metadata
import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

import msmodels

LIBRARIES = (
    "great-expectations",
    "imagecodecs",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "prefect",
    "pyarrow",
    "scikit-image",
    "scikit-learn",
    "scipy",
    "tifffile",
)


@cache
def library_versions() -> dict[str, str]:
    extras = [name for name in ("torch", "transformers") if any(importlib.metadata.distributions(name=name))]
    versions = {name: importlib.metadata.version(name) for name in ("msmodels", *LIBRARIES, *extras)}
    return {"python": sys.version.split()[0], **versions}


def fingerprint(value: Any) -> str:
    """A digest that is equal for equal values, in every process."""
    return hashlib.sha256(json.dumps(value, default=_as_json).encode()).hexdigest()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject:
            return value.tolist()
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, os.PathLike | range | slice):
        return repr(value)
    if isinstance(value, BaseModel):
        state = dict(value)
    elif dataclasses.is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    elif hasattr(value, "get_params"):
        state = vars(value)
    else:
        raise TypeError(
            f"{value!r} cannot be part of a cache key. Pass a dataclass, or a Ref to a stored file."
        )
    kind: type = type(value)
    return [_code_of(kind), state]


@cache
def _code_of(kind: type) -> str:
    """A class stands for its code too, so editing a descriptor invalidates what it computed."""
    if kind.__module__ == "__main__" or not getattr(sys.modules.get(kind.__module__), "__file__", None):
        # A class from a script or a notebook is pickled by value, with its methods' bytecode.
        return hashlib.sha256(cloudpickle.dumps(kind)).hexdigest()
    return f"{kind.__qualname__} {code_digest(kind.__module__)}"


@cache
def code_digest(module: str) -> str:
    """A digest of a module's source, of every msmodels module it imports at any depth, and of `LIBRARIES`."""
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources and (path := _source_file(name)):
            sources[name], imports = _read_module(path)
            pending += imports
    return fingerprint([sorted(sources.items()), library_versions()])


def _source_file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != "msmodels":
        file = getattr(sys.modules.get(module), "__file__", None)
        return Path(file) if file else None
    # Found by path, because asking the import system would import lazily loaded packages.
    stem = Path(msmodels.__file__).parent.joinpath(*parts)
    return stem.with_suffix(".py") if stem.with_suffix(".py").is_file() else None


@cache
def _read_module(path: Path) -> tuple[str, list[str]]:
    source = path.read_bytes()
    imports = [name for name in _imported_names(ast.parse(source)) if name.startswith("msmodels.")]
    return hashlib.sha256(source).hexdigest(), imports


def _imported_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
