"""Messages and help texts name flags. In the Prefect UI they name the form's fields instead."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from msmodels.flows.cli.arguments import all_fields, flag
from msmodels.reading.finding.formats import printable

# What stands between backticks is a command, and keeps its flags.
_FLAG = re.compile(
    r"`[^`]*`|(?<![^\s(])(?P<verb>[Pp]ass )?(?P<flag>--[a-z][a-z-]*|[A-Z]{4,})(?![\w/])(?P<gap> ?)"
)
_SAME_FLAG_AGAIN = re.compile(r"((--[a-z-]+) \S+ or) \2 ")


def with_field_names(text: str, model: type[BaseModel], *, with_groups: bool = True) -> str:
    """For example, "Pass --pages depth" becomes "Set “Pages” (under Reading) to depth"."""
    fields = {flag(model, keys[-1]): (keys, field) for keys, field in all_fields(model)}

    def reworded(found: re.Match[str]) -> str:
        if found["flag"] not in fields:
            return found[0]
        keys, field = fields[found["flag"]]
        name, gap = _field_name(keys if with_groups else keys[-1:]), found["gap"]
        if not found["verb"]:
            return name + gap
        words = f"turn on {name}{gap}" if field.annotation is bool else f"set {name}{gap and ' to '}"
        return words[0].upper() + words[1:] if found["verb"].istitle() else words

    return _FLAG.sub(reworded, _SAME_FLAG_AGAIN.sub(r"\1 ", text))


def with_field_of_path(problem: str, settings: BaseModel) -> str:
    """Begin a problem with the field that holds the first path in it, or the nearest folder above that."""
    mentions = [
        (found.start(), -found.end(), keys)
        for keys, _ in all_fields(type(settings))
        for path in _paths(settings, keys)
        if (found := re.search(rf"{re.escape(printable(path))}(?![\w-])", problem))
    ]
    if not mentions or (name := _field_name(min(mentions)[-1])) in problem:
        return problem
    return f"{name}: {problem}"


def _paths(value: Any, keys: tuple[str, ...]) -> list[Path]:
    for key in keys:
        value = getattr(value, key)
    return [item for item in (value if isinstance(value, tuple) else [value]) if isinstance(item, Path)]


def _field_name(keys: tuple[str, ...]) -> str:
    *groups, name = (key.replace("_", " ").title() for key in keys)
    return f"“{name}”" + "".join(f" (under {group})" for group in groups)
