"""Which class of one segmenter is which of another. Their numbers, and even their names, can differ."""

from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.values import REST, Value


def match_mask_classes(earlier: MaskCoding, new: MaskCoding) -> dict[int, int]:
    """For each class of ``earlier``, the position of the same class in ``new``.

    A class is known by its mask values and by any name that it was given. It is left out if ``new`` lacks it,
    merges it with another, or gives its name to one class and its values to another.
    """
    # Editors reorder palettes and viewers recolour them, so colours count only while all are still there.
    in_colour = set().union(*_values(earlier, True)) <= set().union(*_values(new, True))
    new_values = _values(new, in_colour)
    found = {}
    for position, values in enumerate(_values(earlier, in_colour)):
        name = earlier.classes[position]
        by_value = [other for other, theirs in enumerate(new_values) if values & theirs]
        is_named = name != str(earlier.values[position][0])
        if is_named and name in new.classes:
            if new.classes.index(name) in by_value or not by_value:
                found[position] = new.classes.index(name)
        elif len(by_value) == 1:
            found[position] = by_value[0]
    targets = list(found.values())
    return {position: other for position, other in found.items() if targets.count(other) == 1}


def _values(coding: MaskCoding, in_colour: bool) -> list[set[Value]]:
    """The mask values of each class, or the colours that a palette gives them."""
    colours: dict[Value, Value] = dict(enumerate(coding.palette or ())) if in_colour else {}
    return [
        {colours.get(value, value) for value in values} | ({REST} if position == coding.rest else set())
        for position, values in enumerate(coding.values)
    ]
