"""Flags and TOML files, both derived from a settings model."""

import argparse
import difflib
import re
import tomllib
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from msmodels.errors import InputError
from msmodels.flows.runtime.forms import without_blanks

Model = TypeVar("Model", bound=BaseModel)


def all_fields(model: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], FieldInfo]]:
    """Every setting, with its keys in the nested model, such as ``("reading", "tile")``.

    The last key is unique, and names the flag.
    """
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (((name, *keys), nested) for keys, nested in all_fields(field.annotation))
        else:
            yield (name,), field


def flag(model: type[BaseModel], name: str) -> str:
    """A setting as the command line spells it."""
    return name.upper() if name in getattr(model, "positional", ()) else f"--{name.replace('_', '-')}"


def default_text(field: FieldInfo) -> str:
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    if isinstance(default, list | tuple):
        return " ".join(map(str, default))
    return "" if default is None or default is False else str(default)


def add_flags(parser: argparse.ArgumentParser, model: type[BaseModel]) -> None:
    """Values stay text here, because converting and checking them is the model's job."""
    groups: dict[tuple[str, ...], Any] = {(): parser}
    for keys, field in all_fields(model):
        *group, name = keys
        if tuple(group) not in groups:
            groups[tuple(group)] = parser.add_argument_group(" ".join(group).replace("_", " "))
        default = f" (default: {default_text(field)})" if default_text(field) else ""
        help_text = f"{field.description}{default}".replace("%", "%%")
        options = {"default": argparse.SUPPRESS, "help": help_text, **_argparse_options(field)}
        if flag(model, name).startswith("--"):
            groups[tuple(group)].add_argument(flag(model, name), **options)
        else:
            # Positional arguments may come from the TOML file too, so argparse must not require them.
            options |= {"nargs": "*" if "nargs" in options else "?", "metavar": name.upper()}
            parser.add_argument(name, **options)
    parser.add_argument(
        "--config", type=Path, metavar="TOML", help="A file of these settings. Flags override it."
    )


def _argparse_options(field: FieldInfo) -> dict[str, Any]:
    kinds = _union_members(field.annotation)
    if kinds == [bool]:
        return {"action": argparse.BooleanOptionalAction if field.default else "store_true"}
    if any(typing.get_origin(kind) in (list, tuple, Sequence) for kind in kinds):
        return {"nargs": "+", "action": "extend"}
    if all(typing.get_origin(kind) is Literal for kind in kinds):
        return {
            "metavar": "{" + ",".join(str(word) for kind in kinds for word in typing.get_args(kind)) + "}"
        }
    return {}


def _union_members(annotation: Any) -> list[Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _union_members(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [kind for argument in arguments for kind in _union_members(argument)]
    return [] if annotation is type(None) else [annotation]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1]
        hint = " Put a path with backslashes in 'single quotes'." if "\\" in line else ""
        raise InputError(f"{path} is not valid TOML: {error}, in {line[:100]!r}.{hint}") from None


def build_settings(
    model: type[Model],
    flags: Mapping[str, Any],
    table: Mapping[str, Any] | None = None,
    folder: Path = Path(),
) -> Model:
    """The model from ``flags``, and for the rest from a TOML ``table`` whose paths start at ``folder``."""
    fields = {keys[-1]: (keys, field) for keys, field in all_fields(model)}
    groups = {name for keys, _ in fields.values() for name in keys[:-1]}
    given = {name: (value, folder) for name, value in _flattened(without_blanks(table or {}), groups)}
    given |= {name: (value, Path()) for name, value in without_blanks(flags).items()}
    nested: dict[str, Any] = {}
    problems = []
    for name, (value, start) in given.items():
        if name not in fields:
            similar = difflib.get_close_matches(name, fields, n=1)
            problems.append(f"There is no setting {name}." + "".join(f" Did you mean {s}?" for s in similar))
            continue
        (*group, _), field = fields[name]
        level = nested
        for part in group:
            level = level.setdefault(part, {})
        level[name] = _converted(value, field, start)
    try:
        settings = model.model_validate(nested)
    except ValidationError as error:
        problems += _problems(error, model, set(fields))
    if problems:
        raise InputError(*problems)
    return settings


def _flattened(table: Mapping[str, Any], groups: set[str]) -> Iterator[tuple[str, Any]]:
    """A file may spell a setting like its flag, and may put it under its group's heading."""
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name in groups and isinstance(value, dict):
            yield from _flattened(value, groups)
        else:
            yield name, value


def _converted(value: Any, field: FieldInfo, folder: Path) -> Any:
    """Try ``value`` as given, in or out of a list, and in lower case. If none is valid, return it as is."""
    words = [
        word.lower() if isinstance(word, str) else word
        for word in (value if isinstance(value, list) else [value])
    ]
    single = value[0] if isinstance(value, list) and len(value) == 1 else value
    adapter: TypeAdapter[Any] = TypeAdapter(field.rebuild_annotation())
    for candidate in (value, single, [value], words[0] if len(words) == 1 else words, words):
        try:
            return adapter.validate_python(candidate, context={"folder": folder})
        except ValidationError:
            continue
    return value


def _problems(error: ValidationError, model: type[BaseModel], names: set[str]) -> list[str]:
    """One sentence for each wrong value. Pydantic reports an error for each member of a union."""
    reasons: dict[str, list[str]] = {}
    for detail in error.errors():
        name = next((part for part in reversed(detail["loc"]) if part in names), None)
        reason = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
        if name is None:
            reasons[reason] = []
        elif detail["type"] == "missing":
            lack = "is required" if detail["loc"][-1] == name else "needs more values"
            reasons[f"{flag(model, str(name))} {lack}"] = []
        else:
            reasons.setdefault(f"{flag(model, str(name))} cannot be {detail['input']!r}: ", []).append(reason)
    return [f"{subject}{', or '.join(dict.fromkeys(why))}." for subject, why in reasons.items()]
