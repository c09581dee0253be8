"""Names for a mask's numbers: from painting, an OME-Zarr, or the list that LabelMe numbers anew for each."""

from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from msmodels.errors import InputError
from msmodels.reading.masks.painted import painted_file, read_painted_classes
from msmodels.reading.masks.values import Value, in_order, spell

LIST_NAME = "label_names.txt"
_VOC_LIST_NAME = "class_names.txt"
BACKGROUND = "background"
_UNLABELLED = (-1, 255)

Naming = tuple[Value, str]
"""A number, and the name that some list gives it."""


def read_label_names(mask: Path, values: Sequence[Value]) -> dict[Value, str]:
    """The name of each number. It is empty for a mask that has no list, or that holds colours."""
    if mask.is_dir():
        return _zarr_classes(mask, values)
    if painted := painted_file(mask):
        return _painted_classes(painted, values)
    is_voc = mask.parent.name.startswith("SegmentationClass")
    path = mask.parent.with_name(_VOC_LIST_NAME) if is_voc else mask.with_name(LIST_NAME)
    if not path.is_file() or any(isinstance(value, str) for value in values):
        return {}
    lines = [line.strip() for line in path.read_text("utf-8-sig", "backslashreplace").splitlines()]
    listed = [
        BACKGROUND if line == "_background_" else line for line in lines if line not in ("", "__ignore__")
    ]
    names = dict[Value, str](enumerate(listed))
    if len(names) == 2 and not is_voc and set(values) <= {0, 255}:
        names[255] = names[1]
    if unnamed := [value for value in values if value not in names and value not in _UNLABELLED]:
        raise InputError(f"The mask holds {spell(unnamed)}, which the {path.name} beside it does not name.")
    return names


def _painted_classes(path: Path, values: Sequence[Value]) -> dict[Value, str]:
    names = dict[Value, str](read_painted_classes(path).items())
    if unnamed := [value for value in values if value not in names and value != 0]:
        raise InputError(f"The mask holds {spell(unnamed)}, which {path} does not name.")
    return names


def _zarr_classes(mask: Path, values: Sequence[Value]) -> dict[Value, str]:
    """The classes in a label image's properties, if each of its numbers has one."""
    import zarr

    attributes: Any = zarr.open(mask, mode="r").attrs
    properties = attributes.get("ome", attributes).get("image-label", {}).get("properties", [])
    names = {own.get("label-value"): str(own["class"]) for own in properties if "class" in own}
    return {0: BACKGROUND} | names if names and set(values) <= {0, *names} else {}


def conflicting(namings: Collection[Naming]) -> set[Naming]:
    """The namings whose number has another name elsewhere, or whose name has another number."""
    return {
        (number, name)
        for number, name in namings
        if any((number == other_number) != (name == other) for other_number, other in namings)
    }


def number_names(namings: Collection[Naming], taken: Collection[Value]) -> dict[str, Value]:
    """One number for each name, in order. Where lists disagree, the names get free numbers alphabetically."""
    unclear = conflicting(namings)
    names = {number: name for number, name in namings if (number, name) not in unclear}
    free = (number for number in count(1) if number not in names and number not in taken)
    names |= dict(zip(free, sorted({name for _, name in unclear}), strict=False))
    return {names[number]: number for number in in_order(names)}
