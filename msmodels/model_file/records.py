"""Learned state as plain data: dataclasses of arrays and JSON values, known by name."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from msmodels.errors import InputError

Kind = TypeVar("Kind", bound=type)

_KINDS: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def record(name: str) -> Callable[[Kind], Kind]:
    """Let a dataclass or an estimator be stored in a model file.

    A dataclass is stored as its fields, and rebuilt through its constructor, so ``__post_init__`` is the
    place to refuse arrays that do not fit together. An estimator is stored as its parameters and its
    attributes that end in ``_``. Values may be arrays, JSON values, tuples and other records.
    The name and the fields are part of the file format.

    Parameters
    ----------
    name : str
        What the file calls it.

    Returns
    -------
    callable
        A decorator for the class.
    """

    def register(kind: Kind) -> Kind:
        _KINDS[name], _NAMES[kind] = kind, name
        return kind

    return register


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """``value`` as JSON, with each array moved to ``arrays`` and replaced by its position there."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, range):
        value = tuple(value)
    if isinstance(value, np.random.RandomState):
        return None  # Only training draws from it.
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": flatten(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": flatten(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [flatten(list(pair), arrays) for pair in value.items()]}
    if type(value) not in _NAMES:
        raise InputError(
            f"{value!r} cannot be saved, because a model file holds no code. Make it a dataclass of arrays "
            'and JSON values with the decorator @msmodels.record("a name"), and import it before loading.'
        )
    fields = {name: flatten(field, arrays) for name, field in _state(value).items()}
    return {"record": _NAMES[type(value)], "fields": fields}


def rebuild(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    """The inverse of `flatten`. It constructs registered records and nothing else."""
    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [rebuild(item, array) for item in node]
        case {"float": str(text)}:
            return float(text)
        case {"array": int(position)}:
            return array(position)
        case {"objects": list(items)}:
            return np.array(rebuild(items, array), dtype=object)
        case {"tuple": list(items)}:
            return tuple(rebuild(items, array))
        case {"dict": list(pairs)}:
            return dict(rebuild(pairs, array))
        case {"record": str(name), "fields": dict(fields)}:
            return _construct(name, {key: rebuild(field, array) for key, field in fields.items()})
    raise ValueError(f"unknown entry {str(node)[:60]}")


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _state(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    learned = {name: field for name, field in sorted(vars(value).items()) if _is_learned(name)}
    return value.get_params(deep=False) | learned


def _construct(name: str, fields: dict[str, Any]) -> Any:
    if name not in _KINDS:
        raise InputError(
            f"The model holds a component named {name!r}. Import the module that defines it first."
        )
    kind = _KINDS[name]
    if dataclasses.is_dataclass(kind):
        return kind(**fields)
    estimator = kind(**{key: field for key, field in fields.items() if not _is_learned(key)})
    vars(estimator).update({key: field for key, field in fields.items() if _is_learned(key)})
    return estimator
