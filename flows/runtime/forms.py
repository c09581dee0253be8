"""The JSON schema of a settings model, arranged so that the Prefect UI draws a short form from it."""

from collections.abc import Callable, Sequence
from typing import Any

Schema = dict[str, Any]

# The tab for a setting that is left alone. It has no fields, and gives an empty object.
_DEFAULTS = {"title": "Default", "type": "object", "properties": {}, "additionalProperties": False}
_NOTHING = {"type": "null"}
_TABS = {"boolean": "Switch", "integer": "Number", "number": "Number", "string": "Word"}


def arrange(
    schema: Schema,
    first: Sequence[str],
    last: Sequence[str],
    resolve: Callable[[Schema], Schema],
    reword: Callable[[str], str],
) -> None:
    """Order the fields, with ``first`` and ``last`` at the ends, and hide each group behind a tab.

    ``reword`` adapts each description to the form.
    """

    def shown(field: Schema) -> Schema:
        return _simplified(field) | {"description": reword(field.get("description", ""))}

    fields = schema["properties"]
    order = [*first, *(name for name in fields if name not in (*first, *last)), *last]
    schema["properties"] = {
        name: _group_as_tabs(name, fields[name], resolve, shown)
        if "$ref" in fields[name]
        else shown(fields[name])
        for name in order
    }


def _simplified(field: Schema) -> Schema:
    """A setting that may be None is a field that may be left empty, and a union's tabs have names."""
    kinds = [kind for kind in field.get("anyOf", ()) if kind != _NOTHING]
    if len(kinds) == 1 and field.get("default") is None:
        return {key: value for key, value in field.items() if key not in ("anyOf", "default")} | kinds[0]
    # A list of integers and a list of floats share one tab, which accepts floats.
    tabs = [kind | {"title": name} for name, kind in {_tab_name(kind): kind for kind in kinds}.items()]
    if _NOTHING in field.get("anyOf", ()):
        return field | {"anyOf": [_DEFAULTS, *tabs], "default": {}}
    return field | {"anyOf": tabs} if tabs else field


def _tab_name(kind: Schema) -> str:
    if "const" in kind:
        return str(kind["const"]).title()
    return _TABS[kind.get("items", kind)["type"]] + "s" * ("items" in kind)


def _group_as_tabs(
    name: str, reference: Schema, resolve: Callable[[Schema], Schema], shown: Callable[[Schema], Schema]
) -> Schema:
    group = resolve(reference)
    group["title"] = "Choose"
    group["properties"] = {key: shown(field) for key, field in group["properties"].items()}
    return {
        "title": name.replace("_", " ").title(),
        "description": group.pop("description", ""),
        "default": {},
        "anyOf": [_DEFAULTS, {"$ref": reference["$ref"]}],
    }


def without_blanks(values: Any) -> Any:
    """Drop blank settings, since a blank path would mean the working folder, and strip line breaks."""
    if isinstance(values, dict):
        cleaned = {name: without_blanks(value) for name, value in values.items()}
        return {name: value for name, value in cleaned.items() if value not in ("", [], {})}
    if isinstance(values, list):
        return [value for value in map(without_blanks, values) if value != ""]
    if isinstance(values, str):
        return "" if values.isspace() else values.strip("\r\n")
    return values
