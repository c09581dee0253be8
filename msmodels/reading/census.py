"""Working out a `MaskCoding` from all the training masks, and asking where they could mean two things."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from msmodels.errors import InputError
from msmodels.reading.coding import TWO_LEVELS, UNLABELLED, WHITES, MaskCoding
from msmodels.reading.limits import MAX_MASK_CLASSES
from msmodels.reading.listing import Entry
from msmodels.reading.mask_values import REST, Value, in_order, parse_classes, spell
from msmodels.reading.masks import Inventory, RawMask, read_mask
from msmodels.reading.settings import MaskReading
from msmodels.threads import thread_imap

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


def find_coding(entries: Sequence[Entry], reading: MaskReading) -> MaskCoding:
    """Masks are decoded twice, first for their values alone, since all of them might not fit in memory."""
    problems: list[str] = []

    def try_survey(path: Path) -> Survey | None:
        try:
            return survey(read_mask(path))
        except InputError as error:
            problems.extend(error.problems)
            return None

    surveys = list(filter(None, thread_imap(try_survey, [entry.mask for entry in entries if entry.mask])))
    if not surveys:
        raise InputError(*sorted(problems) or ["No image has a mask."])
    return infer_coding(surveys, reading)


def with_ignored(coding: MaskCoding, reading: MaskReading) -> MaskCoding:
    """Test masks may mark unlabelled pixels with a value that the training masks lacked."""
    return replace(coding, ignored=tuple(dict.fromkeys(coding.ignored + reading.ignored_values)))


def background_value(coding: MaskCoding) -> Value:
    for name, values in zip(coding.classes, coding.values, strict=True):
        if name.lower() == "background":
            return values[0]
    if coding.label(0) == UNLABELLED:
        raise InputError(
            "--missing-masks background needs a class named background, or one with the value 0."
        )
    return 0


def infer_coding(surveys: Sequence[Survey], reading: MaskReading) -> MaskCoding:
    """The coding that the settings describe or, where they are silent, the only one that the masks allow."""
    census = _Census.take(surveys, reading)
    coding = _named_coding(census, reading) if reading.classes else _evident_coding(census, reading)
    if len(coding.classes) > MAX_MASK_CLASSES:
        raise InputError(
            f"The masks hold {len(coding.classes):,} classes, and the limit is {MAX_MASK_CLASSES}. "
            "Merge them with --classes background=0 object=rest. If they are photographs, give images first."
        )
    return coding


@dataclass(frozen=True)
class _Census:
    """The values of all the masks together."""

    pixels: Counter[Value]
    palette: tuple[Value, ...] | None
    whites: tuple[Value, ...]
    """How the files write white, commonest first, if each is only black and white."""
    has_objects: bool

    @classmethod
    def take(cls, surveys: Sequence[Survey], reading: MaskReading) -> "_Census":
        inventories = [each.inventory for each in surveys]
        palette = _common_palette(inventories)
        spellings = [inventory.values if palette else inventory.colours for inventory in inventories]
        pixels = Counter[Value]({0: 0} if reading.missing_masks == "background" else {})
        for values, inventory in zip(spellings, inventories, strict=True):
            for value, count in zip(values, inventory.counts, strict=True):
                pixels[value] += count
        two_level = (
            0 in pixels and pixels.keys() - {0} <= WHITES and all(len({*s} - {0}) < 2 for s in spellings)
        )
        whites = sorted(in_order(pixels)[1:], key=pixels.__getitem__, reverse=True) if two_level else []
        verdicts = [each.has_objects for each in surveys if each.has_objects is not None]
        return cls(pixels, palette, tuple(whites), 2 * sum(verdicts) > len(verdicts))

    def stored(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """Values as a user names them, perhaps by a palette's colours. Those that occur come first."""
        indices = {colour: index for index, colour in enumerate(self.palette or ()) if index in self.pixels}
        stored = (value if value in self.pixels else indices.get(value, value) for value in values)
        return tuple(sorted(dict.fromkeys(stored), key=lambda value: value not in self.pixels))


def _common_palette(inventories: list[Inventory]) -> tuple[Value, ...] | None:
    """The masks' palette, if its indices are their values. Editors reorder palettes: then colours count."""
    indexed = [inventory for inventory in inventories if inventory.palette]
    if not indexed:
        return None
    shown = {pair for inventory in indexed for pair in zip(inventory.values, inventory.colours, strict=True)}
    colours = dict(shown)
    palettes = {inventory.palette or () for inventory in indexed}
    reordered = len(palettes) > 1 and not len(shown) == len(colours) == len(set(colours.values()))
    white_first = shown == {(0, 255), (1, 0)}
    plain = {value for inventory in inventories if not inventory.palette for value in inventory.values} - {0}
    beside_colours = any(isinstance(value, str) or value in colours.values() for value in plain)
    if reordered or white_first or beside_colours:
        return None
    longest = max(palettes, key=lambda palette: (len(palette), str(palette)))
    return tuple(colours.get(index, colour) for index, colour in enumerate(longest))


def _named_coding(census: _Census, reading: MaskReading) -> MaskCoding:
    ignored = census.stored(reading.ignored_values)
    classes = {name: census.stored(values) for name, values in parse_classes(reading.classes).items()}
    white = [name for name, values in classes.items() if WHITES.intersection(values)]
    if len(white) == 1 and not WHITES.intersection(ignored):
        classes[white[0]] = census.stored(census.whites + classes[white[0]])
    named = {value for values in classes.values() for value in values}
    others = tuple(value for value in in_order(census.pixels) if value not in named and value not in ignored)

    rest = next((index for index, values in enumerate(classes.values()) if values == (REST,)), None)
    if rest is not None:
        classes[list(classes)[rest]], others = others[:1], ()
    if absent := [name for name, values in classes.items() if census.pixels.keys().isdisjoint(values)]:
        raise InputError(
            f"No mask has a pixel of {', '.join(absent)}. They hold {spell(census.pixels)}; check --classes."
        )
    if others and reading.ignores_nothing:
        raise InputError(f"--ignore is none, but --classes leaves out the mask values {spell(others)}.")
    return MaskCoding(tuple(classes), tuple(classes.values()), ignored + others, rest, census.palette)


def _evident_coding(census: _Census, reading: MaskReading) -> MaskCoding:
    """Each value is a class, named after it. A negative one is not labelled, as in Python's masks."""
    negative = tuple(value for value in in_order(census.pixels) if isinstance(value, int) and value < 0)
    ignored = () if reading.ignores_nothing else census.stored(reading.ignored_values + negative)
    values = [value for value in in_order(census.pixels) if value not in ignored]
    if len(values) < 2:
        raise InputError(f"Masks need two classes, but their labelled values are: {spell(values) or 'none'}.")
    whites = tuple(value for value in census.whites if value in values)
    if values[0] == 0 and (whites or len(values) == 2):
        levels = ((0,), whites or (values[1],))
        return MaskCoding(TWO_LEVELS, levels, ignored, palette=census.palette)
    if not reading.ignores_nothing:
        _ask_if_ambiguous(values, census, reading)
    singles = tuple((value,) for value in values)
    return MaskCoding(tuple(map(str, values)), singles, ignored, palette=census.palette)


def _ask_if_ambiguous(values: list[Value], census: _Census, reading: MaskReading) -> None:
    merge = "merge them with --classes background=0 object=rest"
    otherwise = "If every value is a class, pass --ignore none."
    if 0 in values and census.has_objects:
        raise InputError(
            f"The masks hold {spell(values)}, and nearly each is one object. If they number the objects, "
            f"{merge}. If they are strokes, pass --ignore 0. {otherwise}"
        )
    others = [value for value in values if value != 255]
    if 255 in values and all(isinstance(value, int) and value < _SMALL_ID for value in others):
        raise InputError(
            f"The masks hold 255 beside {spell(others)}. If it marks pixels that are not labelled, pass "
            f"--ignore {','.join(map(str, [*reading.ignored_values, 255]))}. "
            + ("If it is a class, name them all with --classes." if reading.ignore else otherwise)
        )
    blank = census.pixels[0] / census.pixels.total()
    if 0 in values and not reading.ignore and blank >= _SCRIBBLED_BLANK:
        raise InputError(
            f"The masks are {blank:.1%} 0, beside {spell(values[1:])}. If they are scribbles and 0 is not "
            f"labelled, pass --ignore 0. If the values number objects, {merge}. {otherwise}"
        )
