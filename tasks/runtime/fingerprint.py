"""Cache keys: digests of a task's arguments, of the code it runs and of the libraries under that."""

import dataclasses
import hashlib
import importlib.metadata
import json
import os
import sys
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from msmodels.model_file.records import _KINDS
from msmodels.tasks.runtime.source_digest import own_source_digest, source_digest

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
