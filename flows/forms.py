"""The JSON schema of a settings model, arranged so that the Prefect UI draws a short form from it."""

from collections.abc import Callable, Sequence
from typing import Any

Schema = dict[str, Any]

_DEFAULTS = {"title": "Defaults", "type": "object", "properties": {}, "additionalProperties": False}


def arrange(
    schema: Schema, first: Sequence[str], last: Sequence[str], resolve: Callable[[Schema], Schema]
) -> None:
    """Put the fields in the order in which a user thinks of them, and fold each group behind a tab."""
    fields = schema["properties"]
    order = [*first, *(name for name in fields if name not in (*first, *last)), *last]
    schema["properties"] = {
        name: _folded(name, fields[name], resolve) if "$ref" in fields[name] else _plain(fields[name])
        for name in order
    }


def _plain(field: Schema) -> Schema:
    """A setting that may be None is a field that may be left empty. Prefect accepts null for such a field."""
    kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) != 1 or field.get("default") is not None:
        return field
    return {key: value for key, value in field.items() if key not in ("anyOf", "default")} | kinds[0]


def _folded(name: str, reference: Schema, resolve: Callable[[Schema], Schema]) -> Schema:
    group = resolve(reference)
    group["title"] = "Choose"
    group["properties"] = {key: _plain(field) for key, field in group["properties"].items()}
    return {
        "title": name.replace("_", " ").title(),
        "description": group.pop("description", ""),
        "default": {},
        "anyOf": [_DEFAULTS, {"$ref": reference["$ref"]}],
    }
