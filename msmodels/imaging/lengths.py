"""Units of length, and pixel sizes as users type them."""

import math
import re
import unicodedata
from contextlib import suppress

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
MICROMETRES = {
    "pm": 1e-6,
    "Å": 1e-4,
    "nm": 1e-3,
    "µm": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "inch": 25_400.0,
    "m": 1e6,
    "km": 1e9,
}
"""The length of each unit that a picture can have."""

UNCALIBRATED = "pixel"
"""The unit of an image whose pixel size is unknown."""

_PREFIXES = {"pm": "pico", "nm": "nano", "µm": "micro", "mm": "milli", "cm": "centi", "m": "", "km": "kilo"}
_SPELLINGS = {
    **{unit.casefold(): unit for unit in MICROMETRES},
    **{prefix + metre: unit for unit, prefix in _PREFIXES.items() for metre in ("meter", "metre")},
    **dict.fromkeys(("um", "micron"), "µm"),
    **dict.fromkeys(("a", "angstrom", "ångstrom", "ångström", "angstroem"), "Å"),
    **dict.fromkeys(("in", "inches"), "inch"),
}


def unit_named(text: object) -> str | None:
    """The key of `MICROMETRES` that ``text`` spells, or None if it is no known unit of length."""
    # ImageJ escapes the characters that are not ASCII.
    name = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), str(text))
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return _SPELLINGS.get(name) or _SPELLINGS.get(name.removesuffix("s") if len(name) > 3 else name)


def parse_resolution(text: str) -> tuple[float, str | None]:
    """A pixel size with its unit, from ``2um``, or a count of the file's pixels and None, from ``1/4``."""
    if found := re.fullmatch(r"1(?:/([1-9]\d*))?", "".join(text.split())):
        return int(found[1] or 1), None
    with suppress(ValueError):
        (size,), unit = parse_pixel_size(text)
        return size, unit
    raise ValueError("it should be a pixel size, such as 2um, or a fraction of the file's, such as 1/4")


def parse_pixel_size(text: str) -> tuple[tuple[float, ...], str]:
    """One to three sizes and their unit, from ``0.65um``, ``0.65 µm/px`` or ``2x0.5x0.5um``."""
    plain = "".join(text.lower().split()).replace("×", "x").replace(",", ".")
    found = re.fullmatch(rf"({_NUMBER}(?:x{_NUMBER}){{0,2}})([^\W\d]+)(?:/(?:px|pixel))?", plain)
    if not found or not (unit := unit_named(found[2])):
        raise ValueError("it should be a size with its unit, such as 0.65um or 2x0.5x0.5um, or none")
    sizes = tuple(map(float, found[1].split("x")))
    if not all(0 < size < math.inf for size in sizes):
        raise ValueError("a pixel's size should be above 0")
    return sizes, unit
