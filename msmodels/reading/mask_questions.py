"""Asking what masks mean, where their values might not be one class each."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msmodels.errors import InputError
from msmodels.reading.coding import MaskCoding
from msmodels.reading.listing import Entry
from msmodels.reading.mask_regions import looks_like_objects, looks_like_strokes
from msmodels.reading.mask_values import Value, spell
from msmodels.reading.masks import Inventory
from msmodels.reading.settings import MaskReading

_NEARLY_BLANK = 0.9
_PARTLY_BLANK = 0.2
_SMALL_ID = 64
_EXAMINED_MASKS = 8

_MERGE = "merge them with --classes background=0 object=rest"
_OTHERWISE = "If every value is a class, pass --ignore none."


def ask_if_ambiguous(
    coding: MaskCoding, inventories: Mapping[Entry, Inventory], pixels: Counter[Value], reading: MaskReading
) -> None:
    """``coding`` makes a class of each of three or more values, of which the masks have ``pixels``."""
    values = [own[0] for own in coding.values]
    held = {entry: set(coding.translate(each)) - {0, *coding.ignored} for entry, each in inventories.items()}
    # Chosen by content, so that neither the names nor the order of the files decide.
    fullest = sorted(held, key=lambda entry: (len(held[entry]), inventories[entry].counts), reverse=True)
    examined = [entry for entry in fullest[:_EXAMINED_MASKS] if held[entry]]
    otherwise = "If they are all classes, name them with --classes." if reading.ignore else _OTHERWISE

    recur = sum(map(len, held.values())) > len(values) - 1
    if 0 in values and looks_like_objects(examined, coding, values_recur=recur):
        raise InputError(
            f"The masks hold {spell(values)}, and nearly each is one object. If they number the objects, "
            f"{_MERGE}. If they are strokes, pass --ignore 0. {otherwise}"
        )
    others = [value for value in values if value != 255]
    if 255 in values and all(isinstance(value, int) and value < _SMALL_ID for value in others):
        raise InputError(
            f"The masks hold 255 beside {spell(others)}. If it marks pixels that are not labelled, pass "
            f"--ignore {','.join(map(str, [*reading.ignored_values, 255]))}. {otherwise}"
        )
    if reading.ignore:
        return
    blank = pixels[0] / pixels.total() if 0 in values else 0
    if blank >= _NEARLY_BLANK or (blank >= _PARTLY_BLANK and looks_like_strokes(examined, coding, reading)):
        raise InputError(
            f"The masks are {blank:.1%} 0, beside {spell(values[1:])}. If they are scribbles and 0 is not "
            f"labelled, pass --ignore 0. If the values number objects, {_MERGE}. {_OTHERWISE}"
        )
    groups = _groups(held.values())
    if len(groups) > 1 and len(groups[0]) > 1 and len(set(map(len, groups))) == 1:
        first, second = sorted(map(spell, groups))[:2]
        raise InputError(
            f"Some masks hold {first} and others {second}, but none holds values of both. If they are the "
            f"same classes, give each class all its values with --classes NAME=VALUE,VALUE. {_OTHERWISE}"
        )


def _groups(held: Iterable[set[Value]]) -> list[set[Value]]:
    """The sets of values that are linked by sharing masks."""
    groups: list[set[Value]] = []
    for values in filter(None, held):
        linked = values.union(*(group for group in groups if group & values))
        groups = [group for group in groups if not group & values] + [linked]
    return groups
