"""Working out a `MaskCoding` from all the training masks, and asking where they could mean two things."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.errors import InputError
from msmodels.reading.coding import WHITES, MaskCoding
from msmodels.reading.limits import MAX_MASK_CLASSES
from msmodels.reading.mask_values import REST, Value, in_order, parse_classes, spell
from msmodels.reading.masks import Inventory, RawMask
from msmodels.reading.settings import MaskReading

_SCRIBBLED_BLANK = 0.9
_SMALL_ID = 64
_MANY_OBJECTS = 5
_SURVEYED_SIDE = 2048


@dataclass(frozen=True)
class Survey:
    """A mask's inventory, and whether it has several values that are each one connected object."""

    inventory: Inventory
    has_objects: bool | None


def survey(mask: RawMask) -> Survey:
    """``has_objects`` is None for a mask with too few values to tell."""
    if len(mask.inventory.values) <= _MANY_OBJECTS:
        return Survey(mask.inventory, None)
    from skimage.measure import label

    positions = mask.positions[..., :_SURVEYED_SIDE, :_SURVEYED_SIDE]
    positions = positions[: _SURVEYED_SIDE**2 // positions[0].size]
    pieces, count = label(positions, background=0, return_num=True)
    owners = np.zeros(count + 1, np.intp)
    owners[pieces] = positions
    pieces_per_value = np.unique(owners[1:], return_counts=True)[1]
    return Survey(mask.inventory, bool(np.mean(pieces_per_value == 1) >= 0.8) if count else None)


def infer_coding(surveys: Sequence[Survey], reading: MaskReading) -> MaskCoding:
    """The coding that the settings describe or, where they are silent, the only one that the masks allow."""
    inventories = [each.inventory for each in surveys]
    palette, spellings = _common_spelling(inventories)
    pixels: Counter[Value] = Counter()
    for values, inventory in zip(spellings, inventories, strict=True):
        for value, count in zip(values, inventory.counts, strict=True):
            pixels[value] += count
    if reading.missing_masks == "background":
        pixels[0] += 0

    ignored = _as_stored(reading.ignored_values, palette, pixels)
    if not reading.ignore and not reading.classes:
        ignored = tuple(value for value in in_order(pixels) if isinstance(value, int) and value < 0)
    if reading.classes:
        coding = _named_coding(reading, pixels, ignored, palette)
        _check_classes_occur(coding, inventories, pixels)
    else:
        values = [value for value in in_order(pixels) if value not in ignored]
        if _is_two_level(values, spellings):
            whites = sorted(values[1:], key=pixels.__getitem__, reverse=True)
            return MaskCoding(("background", "foreground"), ((0,), tuple(whites)), ignored, palette=palette)
        if not reading.ignores_nothing:
            _ask_if_ambiguous(values, pixels, surveys, reading)
        if len(values) < 2:
            raise InputError(
                f"The masks need two classes, but their labelled values are: {spell(values) or 'none'}."
            )
        coding = MaskCoding(
            tuple(map(str, values)), tuple((value,) for value in values), ignored, palette=palette
        )
    if len(coding.classes) > MAX_MASK_CLASSES:
        raise InputError(
            f"The masks hold {len(coding.classes):,} classes, and the limit is {MAX_MASK_CLASSES}. Merge them, as "
            "in --classes background=0 object=rest. If they are photographs, give the images first."
        )
    return coding


def _common_spelling(
    inventories: list[Inventory],
) -> tuple[tuple[Value, ...] | None, list[tuple[Value, ...]]]:
    """The set's palette and each mask's values. Editors reorder palettes, and then only colours count."""
    palettes = [inventory.palette for inventory in inventories if inventory.palette is not None]
    plain = {value for inventory in inventories if inventory.palette is None for value in inventory.values}
    shown = {
        pair
        for inventory in inventories
        if inventory.palette is not None
        for pair in zip(inventory.values, inventory.colours, strict=True)
    }
    colours = dict(shown)
    agree = (
        (len(colours) == len(shown)
        and len(set(colours.values())) in (len(shown), 1))
        or len(set(palettes)) == 1
    )
    plain_are_colours = any(
        isinstance(value, str) or (value and value in colours.values()) for value in plain
    )
    if not palettes or not agree or plain_are_colours:
        return None, [inventory.colours for inventory in inventories]
    palette = tuple(colours.get(index, colour) for index, colour in enumerate(max(palettes, key=len)))
    return palette, [inventory.values for inventory in inventories]


def _as_stored(
    values: Sequence[Value], palette: tuple[Value, ...] | None, present: Counter[Value]
) -> tuple[Value, ...]:
    """Users may name a palette's entry by its colour. Values that occur come first, to be written."""
    indices = {palette[v]: v for v in present if palette and isinstance(v, int) and 0 <= v < len(palette)}
    stored = (value if value in present else indices.get(value, value) for value in values)
    return tuple(sorted(dict.fromkeys(stored), key=lambda value: value not in present))


def _named_coding(
    reading: MaskReading,
    pixels: Counter[Value],
    ignored: tuple[Value, ...],
    palette: tuple[Value, ...] | None,
) -> MaskCoding:
    classes = {
        name: _as_stored(values, palette, pixels) for name, values in parse_classes(reading.classes).items()
    }
    named = {value for values in classes.values() for value in values}
    others = tuple(value for value in in_order(pixels) if value not in named and value not in ignored)
    rest = next((index for index, values in enumerate(classes.values()) if values == (REST,)), None)
    if rest is not None:
        if not others:
            raise InputError(f"No mask value is left for '{REST}'. The masks hold {spell(pixels)}.")
        values = tuple(others[:1] if values == (REST,) else values for values in classes.values())
        return MaskCoding(tuple(classes), values, ignored, rest, palette)
    coding = MaskCoding(tuple(classes), tuple(classes.values()), ignored, palette=palette)
    if not others or (
        named - {0} <= WHITES and pixels.keys() - {0} <= WHITES and len(pixels) == len(named) == 2
    ):
        return coding
    if reading.ignores_nothing:
        raise InputError(f"--ignore is none, but --classes leaves out the mask values {spell(others)}.")
    return replace(coding, ignored=ignored + others)


def _check_classes_occur(coding: MaskCoding, inventories: list[Inventory], pixels: Counter[Value]) -> None:
    seen = {label for inventory in inventories for label in coding.lookup(inventory).tolist()}
    seen |= {coding.label(value) for value in pixels}
    if absent := [name for label, name in enumerate(coding.classes) if label not in seen]:
        raise InputError(
            f"No mask has a pixel of {', '.join(absent)}. They hold {spell(pixels)}; check --classes against that."
        )


def _is_two_level(values: list[Value], spellings: list[tuple[Value, ...]]) -> bool:
    """Black and one other value, or black and white where files differ in how they write white."""
    if len(values) < 2 or values[0] != 0:
        return False
    return len(values) == 2 or (
        set(values[1:]) <= WHITES and all(len(WHITES.intersection(each)) <= 1 for each in spellings)
    )


def _ask_if_ambiguous(
    values: list[Value], pixels: Counter[Value], surveys: Sequence[Survey], reading: MaskReading
) -> None:
    verdicts = [each.has_objects for each in surveys if each.has_objects is not None]
    otherwise = "If every value is a class, pass --ignore none."
    if 0 in values and 2 * sum(verdicts) > len(verdicts):
        raise InputError(
            f"The masks hold {spell(values)}, and nearly each is one object. If these number the objects, merge "
            f"them with --classes background=0 object=rest. If they are strokes, pass --ignore 0. {otherwise}"
        )
    questions = []
    others = [value for value in values if value != 255]
    if 255 in values and any(others) and all(isinstance(v, int) and v < _SMALL_ID for v in others):
        questions.append(
            f"The masks hold 255 beside {spell(others)}. If it marks pixels that are not labelled, pass "
            f"--ignore {','.join(map(str, [*reading.ignored_values, 255]))}. {otherwise}"
        )
    elif (
        0 in values
        and len(values) > 2
        and not reading.ignore
        and pixels[0] >= _SCRIBBLED_BLANK * pixels.total()
    ):
        questions.append(
            f"The masks are {pixels[0] / pixels.total():.1%} 0, beside {spell(values[1:])}. If they are scribbles "
            "and 0 is not labelled, pass --ignore 0. If the values number objects, merge them with "
            f"--classes background=0 object=rest. {otherwise}"
        )
    if questions:
        raise InputError(*questions)
