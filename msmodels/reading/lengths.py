"""Pixel sizes as users type them."""

import math
import re

_UNITS = {"um": "µm", "μm": "µm", "µm": "µm", "micron": "µm", "microns": "µm", "a": "Å", "å": "Å"}
_UNITS |= {"in": "inch"} | {unit: unit for unit in ("pm", "nm", "mm", "cm", "inch", "m", "km")}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"


def parse_pixel_size(text: str) -> tuple[tuple[float, ...], str]:
    """One to three sizes and their unit, from ``0.65um``, ``0.65 µm/px`` or ``2x0.5x0.5um``."""
    plain = "".join(text.lower().split()).replace("×", "x").replace(",", ".")
    found = re.fullmatch(rf"({_NUMBER}(?:x{_NUMBER}){{0,2}})([^\W\d]+)(?:/(?:px|pixel))?", plain)
    if not found or found[2] not in _UNITS:
        raise ValueError("it should be a size with its unit, such as 0.65um or 2x0.5x0.5um, or none")
    sizes = tuple(map(float, found[1].split("x")))
    if not all(0 < size < math.inf for size in sizes):
        raise ValueError("a pixel's size should be above 0")
    return sizes, _UNITS[found[2]]
