"""Cache keys: digests of a task's arguments, of the code it runs and of the libraries under that."""

import ast
import dataclasses
import hashlib
import importlib.metadata
import json
import os
import site
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from msmodels.model_file.records import _KINDS
from msmodels.output_marker import file_digest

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
# An editable install maps the three outer folders by name, and a checkout may lack the links to them.
_OUR_PACKAGES = ("msmodels", "msmodels.data_contracts", "msmodels.flows", "msmodels.tasks")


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
    # A class in a script or a notebook may read its globals, which are pickled with it.
    return [_pickled(kind) if kind.__module__ == "__main__" else code_digest(kind), state]


@cache
def code_digest(definition: Any) -> str:
    """A digest of the code that a function or class may run: ours, the libraries' and the user's own.

    It is kept for each definition, so it describes the code as it was loaded, also after a reload.
    """
    module = definition.__module__
    if module.partition(".")[0] == "msmodels":
        users_code = None
    elif getattr(sys.modules.get(module), "__file__", None):
        users_code = source_digest(module)
    else:
        users_code = _pickled(definition)
    return fingerprint([definition.__qualname__, own_source_digest(), library_versions(), users_code])


def records_digest() -> str:
    """A digest of the code of users' own records, which a task may meet inside any stored model."""
    kinds = [kind for kind in list(_KINDS.values()) if kind.__module__.partition(".")[0] != "msmodels"]
    return fingerprint(sorted(map(code_digest, kinds)))


@cache
def _pickled(definition: Any) -> str:
    return hashlib.sha256(cloudpickle.dumps(definition)).hexdigest()


@cache
def own_source_digest() -> str:
    """A digest of all of msmodels."""
    return fingerprint([_package_digest(package) for package in _OUR_PACKAGES])


def source_digest(module: str) -> str:
    """A digest of the package that holds ``module``, and of those that it imports at any depth.

    The imports of installed packages are not followed. The standard library and msmodels are left out.
    """
    digests: dict[str, str] = {}
    pending = {module.partition(".")[0]}
    while pending := pending - {*digests, "msmodels", *(sys.stdlib_module_names - {"__main__"})}:
        package = pending.pop()
        if _is_installed(package):
            digests[package] = _installed_digest(package)
        else:
            digests[package] = _package_digest(package)
            pending.update(_imported_packages(package))
    return fingerprint(sorted(digests.items()))


def _package_digest(package: str) -> str:
    """A package counts as a whole, which covers relative imports."""
    return fingerprint(sorted((name, file_digest(path)) for name, path in _files(package)))


_installed_digest = cache(_package_digest)


def _is_installed(package: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(place.is_relative_to(folder) for place in _places(package) for folder in folders)


def _places(package: str) -> list[Path]:
    """The folders of a package, or the file of a plain module. It is not imported to find them."""
    if module := sys.modules.get(package):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    elif spec := find_spec(package):
        places = spec.submodule_search_locations or [spec.origin]
    else:
        places = []
    return [Path(place) for place in places if place]


def _files(package: str) -> Iterator[tuple[str, Path]]:
    """The source files, by names that do not depend on where the package lies."""
    for place in _places(package):
        for path in place.rglob("[!.]*.py") if place.is_dir() else [place]:
            if path.is_file():
                yield ".".join([package, *path.relative_to(place).parts]), path


def _imported_packages(package: str) -> Iterator[str]:
    for _, path in _files(package):
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):  # A file that is not Python imports nothing.
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
