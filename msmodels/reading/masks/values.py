"""The values that masks hold, and how users spell them."""

import re
from collections.abc import Iterable, Iterator, Sequence

Value = int | str
"""A number, or a colour as ``#rrggbb``. A grey is always its number, however the file stores it."""

REST = "rest"
_LONGEST_RANGE = 65_536
_VALUE = r"(?:#[0-9a-f]{6}|-?[0-9]+(?:-[0-9]+)?)"
_FIRST_OF_SEVERAL = re.compile(
    rf"""(?P<item>.+?(?<![<>])=\s*["']?(?P<values>{REST}|{_VALUE}(?:[\s,]+{_VALUE})*)["']?)[\s,;]+(?=.+=)""",
    re.IGNORECASE | re.DOTALL,
)


def colour_value(red: int, green: int, blue: int) -> Value:
    return red if red == green == blue else f"#{red:02x}{green:02x}{blue:02x}"


def value_colour(value: Value) -> tuple[int, ...]:
    return tuple(bytes.fromhex(value[1:])) if isinstance(value, str) else (value,) * 3


def in_order(values: Iterable[Value]) -> list[Value]:
    """Numbers in rising order, then colours."""
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def spell(values: Iterable[Value]) -> str:
    """A list of values short enough for a sentence."""
    texts = [str(value) for value in in_order(values)]
    if len(texts) > 12:
        return f"{', '.join(texts[:3])} … {texts[-1]} ({len(texts):,} values)"
    return ", ".join(texts)


def parse_values(text: str) -> tuple[Value, ...]:
    """Numbers, ranges and colours between commas: ``0,2-4,#ff0000``."""
    values: list[Value] = []
    for item in text.lower().replace(",", " ").split():
        if re.fullmatch(r"-?[0-9]+", item):
            values.append(int(item))
        elif re.fullmatch(r"#[0-9a-f]{6}", item):
            values.append(colour_value(*bytes.fromhex(item[1:])))
        elif (ends := re.fullmatch(r"([0-9]+)-([0-9]+)", item)) and (
            0 <= int(ends[2]) - int(ends[1]) < _LONGEST_RANGE
        ):
            values.extend(range(int(ends[1]), int(ends[2]) + 1))
        else:
            raise ValueError(
                f"{item!r} is not a mask value such as 1, a range such as 2-4 or a colour #rrggbb"
            )
    return tuple(dict.fromkeys(values))


def parse_classes(items: Sequence[str]) -> dict[str, tuple[Value, ...]]:
    """The values of each class in ``name=values`` items. The class that takes the rest has ``(REST,)``."""
    classes: dict[str, tuple[Value, ...]] = {}
    owners: dict[Value, str] = {}
    for item in (item for line in items for item in _split_classes(line)):
        name, _, text = (_unquoted(part) for part in _unquoted(item).rpartition("="))
        values = (REST,) if text.lower() == REST else parse_values(text)
        if not name or not values:
            raise ValueError(f"{item!r} is not of the form name=values, such as background=2,3,4")
        if name in classes:
            raise ValueError(f"the class {name!r} is named twice; put commas between its values")
        for value in values:
            if owners.setdefault(value, name) != name:
                raise ValueError(f"the mask value {value} is given to both {owners[value]!r} and {name!r}")
        classes[name] = values
    if len(classes) == 1:
        raise ValueError("one class is not enough; add another, such as background=0 or background=rest")
    return classes


def _split_classes(line: str) -> Iterator[str]:
    """A form's field may hold several classes. A class ends with its values, so names may have spaces."""
    while first := _FIRST_OF_SEVERAL.match(line):
        if re.search(r"\w\s+[\w#]", first["values"]):
            raise ValueError(
                f"it is unclear where the values in {first['item']!r} end and the next name begins; "
                "put commas between values, or give each class as an item of its own"
            )
        yield first["item"]
        line = line[first.end() :]
    yield line


def _unquoted(text: str) -> str:
    """Without the quotes that a shell would have removed."""
    return re.sub(r"""^(["'])([^"']*)\1$""", r"\2", text.strip())
