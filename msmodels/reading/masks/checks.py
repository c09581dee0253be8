"""Checking masks against a coding, so that none is read as the wrong classes or scored only in part."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from msmodels.errors import InputError, some
from msmodels.reading.listing import Entry
from msmodels.reading.masks.coding import UNLABELLED, MaskCoding
from msmodels.reading.masks.files import Inventory
from msmodels.reading.masks.label_names import BACKGROUND, LIST_NAME, conflicting
from msmodels.reading.masks.values import Value, in_order, parse_classes, spell
from msmodels.reading.settings import MaskReading

_STRAY_SHARE = 0.02
_VALUES_NAMED = 12


def coding_for_test_masks(
    coding: MaskCoding, inventories: Collection[Inventory], reading: MaskReading
) -> MaskCoding:
    """A model's coding, with the values that only these masks mark as not labelled."""
    unlabelled = {
        value
        for each in inventories
        for value in each.values
        if value == each.nodata or (isinstance(value, int) and value < 0)
    }.difference(*coding.values)
    ignored = (*coding.ignored, *reading.ignored_values, *in_order(unlabelled))
    coding = replace(coding, ignored=tuple(dict.fromkeys(ignored)))
    left_out = unlabelled.union(reading.ignored_values)
    pixels = Counter[Value]()
    for inventory in inventories:
        for value, count in zip(coding.translate(inventory), inventory.counts, strict=True):
            if value not in left_out:
                pixels[value] += count
    _check_scored(coding, pixels, reading)
    return coding


def _check_scored(coding: MaskCoding, pixels: Counter[Value], reading: MaskReading) -> None:
    """Refuse test masks that write the classes differently. A few stray pixels are only left unscored."""
    scored = Counter[int]()
    for value, count in pixels.items():
        if (label := coding.label(value)) != UNLABELLED:
            scored[label] += count
    own = " ".join(f"{name}={values[0]}" for name, values in zip(coding.classes, coding.values, strict=True))
    advice = f"Its classes are {own}. If these masks write them differently, say how with evaluate --classes."

    new = in_order(value for value in pixels if not coding.knows(value))
    # The largest class does not count, since a new value may stand for a small one.
    smaller_classes = scored.total() - max(scored.values(), default=0)
    stray = sum(pixels[value] for value in new) <= _STRAY_SHARE * smaller_classes
    left_out_on_purpose = reading.classes and len(scored) == len(coding.classes)
    if not stray and not left_out_on_purpose:
        raise InputError(
            f"The test masks hold {spell(new)}, which the model does not know. {advice} To leave those "
            f"pixels out of the score, pass --ignore {','.join(map(str, new[:_VALUES_NAMED]))}."
        )
    if len(scored) == 1 and len(pixels) > 1 and not pixels.keys() <= set(coding.values[min(scored)]):
        raise InputError(
            f"The test masks hold {spell(pixels)}, in which the model finds only the class "
            f"{coding.classes[min(scored)]}, so a score would mislead. {advice} If the other values are "
            "not labelled, name them with --ignore."
        )


def check_spellings(coding: MaskCoding, inventories: Mapping[Entry, Inventory], reading: MaskReading) -> None:
    """Refuse masks whose palettes or lists of names leave it open which class a number is."""
    _check_names(coding, inventories, reading)
    if any(255 in values for values in parse_classes(reading.classes).values()):
        return
    if swapped := [str(entry.mask) for entry, each in inventories.items() if _is_swapped(coding, each)]:
        raise InputError(
            f"The palette of {some(swapped, 3)} swaps black and white, compared with the other masks or the "
            "model's, so the stored values and the colours disagree. If the colours are right, name black "
            "and white, as in --classes background=0 foreground=255. Otherwise save the masks "
            "without a palette."
        )


def _is_swapped(coding: MaskCoding, inventory: Inventory) -> bool:
    """Whether a mask that mostly stores 0, as a background does, is read the other way round."""
    return (
        inventory.values == (0, 1)
        and set(inventory.colours) == {0, 255}
        and inventory.counts[0] > inventory.counts[1]
        and coding.translate(inventory)[1] == 0
    )


def _check_names(coding: MaskCoding, inventories: Mapping[Entry, Inventory], reading: MaskReading) -> None:
    folders = {
        (value, each.names[value]): entry.mask.parent
        for entry, each in inventories.items()
        for value in each.values
        if value in each.names and entry.mask
    }
    unclear = conflicting(folders)
    merged = reading.classes and len({coding.label(number) for number, _ in unclear}) == 1
    matched = all(name in coding.classes and number not in coding.ignored for number, name in unclear)
    if not matched and not merged:
        examples = [f"{number} is {name} in {folders[number, name]}" for number, name in sorted(unclear)]
        raise InputError(
            f"The masks' {LIST_NAME} files disagree: {some(examples, 3)}. Classes are matched by name only "
            "if every mask has a list, and the model or --classes uses the same names. Export the masks "
            "again with one list of labels."
        )
    listed = {name for each in inventories.values() for name in each.names.values()} - {BACKGROUND}
    held = {name for number, name in folders if number not in coding.ignored} - {BACKGROUND}
    if not reading.classes and listed & set(coding.classes) and (new := held - set(coding.classes)):
        raise InputError(
            f"The masks' {LIST_NAME} files name {some(sorted(new))}, but the model's classes are "
            f"{', '.join(coding.classes)}."
        )
