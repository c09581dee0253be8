"""Write reference.md from the docstrings of the public classes and functions. Run it after changing one."""

import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe

import msmodels
from msmodels.dissimilarity.assessment import Assessment
from msmodels.dissimilarity.maps.tile_map import TileMap
from msmodels.reading.datasets import Dataset
from msmodels.stacking.segmentation import Segmentation

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Python reference

<!-- docs/write_reference.py writes this page from the docstrings. -->

Import these from `msmodels`, except the last four, which calls return. `help()` shows the same text.
[Python](python.md) has examples, and [Settings](settings.md) has the fields that the flows take.
"""
PUBLIC = [
    *(getattr(msmodels, name) for name in sorted(msmodels.__all__, key=str.lower)),
    *(Assessment, Dataset, Segmentation, TileMap),
]
# Other modules of msmodels call these, and users need not.
INTERNAL = {
    "all_descriptors",
    "assess_conformed",
    "assess_features",
    "check_lengths",
    "check_range",
    "check_settings",
    "columns",
    "expected_input",
    "followed_by",
    "positive_number",
    "segment_conformed",
    "selections",
}


def members(kind: Any) -> dict[str, Any]:
    """The methods and properties that a class gets from our code, less those of another public class."""
    found: dict[str, Any] = {}
    for base in getattr(kind, "__mro__", ()):
        if base is not kind and base in PUBLIC:
            break
        for name, member in vars(base).items():
            if (name == "__call__" or not name.startswith("_")) and name not in INTERNAL:
                # scikit-learn adds methods to our classes, and wraps `transform`.
                function = _function(member)
                if getattr(function, "__module__", "").startswith("msmodels"):
                    found.setdefault(name, member if is_property(member) else function)
    return found


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def parameters(function: Any) -> list[inspect.Parameter]:
    return [
        each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")
    ]


def sections(documented: Any) -> list[griffe.DocstringSection]:
    return griffe.Docstring(documented.__doc__ or "").parse("numpy", warnings=False)


def page() -> str:
    contents = ", ".join(f"[`{each.__name__}`](#{each.__name__.lower()})" for each in PUBLIC)
    return (
        "\n\n".join([INTRODUCTION + "\n" + contents, *(part for each in PUBLIC for part in _entry(each))])
        + "\n"
    )


def _function(member: Any) -> Any:
    """The function within a method or a property, or None if the member is neither."""
    inner = next(
        (getattr(member, name) for name in ("fget", "func", "__func__") if hasattr(member, name)), member
    )
    return inspect.unwrap(inner) if inspect.isfunction(inner) else None


def _entry(public: Any) -> Iterator[str]:
    yield f"## {public.__name__}"
    if inspect.isfunction(public):
        yield _call(public.__name__, public)
    yield from _paragraphs(public)
    if bases := [base.__name__ for base in getattr(public, "__mro__", ())[1:] if base in PUBLIC]:
        yield f"It also has the other methods of [`{bases[0]}`](#{bases[0].lower()})."
    own = members(public)
    if properties := [f"- `{name}`: {member.__doc__}" for name, member in own.items() if is_property(member)]:
        yield from ("**Properties**", "\n".join(properties))
    for name, member in own.items():
        if not is_property(member):
            yield from (f"### `{public.__name__}.{name}`", _call(name, member), *_paragraphs(member))


def _call(name: str, function: Any) -> str:
    bare = [each.replace(annotation=each.empty) for each in parameters(function)]
    return f"`{name}{inspect.Signature(bare)}`"


def _paragraphs(documented: Any) -> Iterator[str]:
    for section in sections(documented):
        if isinstance(section.value, str):
            yield section.value
        else:
            yield from (f"**{section.kind.value.title()}**", "\n".join(map(_item, section.value)))


def _item(item: Any) -> str:
    description = " ".join(item.description.split())
    if not getattr(item, "name", ""):
        return f"- `{item.annotation}`: {description}"
    default = f", by default `{item.value}`" if item.value else ""
    return f"- `{item.name}` (`{item.annotation}`{default}): {description}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
