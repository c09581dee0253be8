"""Working out a `MaskCoding` from the values of all the training masks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msmodels.errors import InputError, collecting
from msmodels.imaging.limits import MAX_MASK_CLASSES
from msmodels.reading.finding.listing import Entry
from msmodels.reading.masks.cache import MaskCache
from msmodels.reading.masks.checks import check_spellings, coding_for_test_masks, refuse_if_ambiguous
from msmodels.reading.masks.coding import TWO_LEVELS, WHITES, MaskCoding
from msmodels.reading.masks.files import Inventory, RawMask
from msmodels.reading.masks.label_names import number_names
from msmodels.reading.masks.numbered import object_classes
from msmodels.reading.masks.values import REST, Value, in_order, parse_classes, spell
from msmodels.reading.outlines.classes import ClassNames, class_names, drawn_coding, named
from msmodels.reading.settings import MaskReading
from msmodels.threads import thread_imap


def infer_mask_coding(
    entries: Sequence[Entry], reading: MaskReading, masks: MaskCache, known: MaskCoding | None = None
) -> MaskCoding:
    """The coding that the settings describe or, without settings, the only one that the masks allow.

    Test masks are checked against the ``known`` coding of a model instead.
    """
    found = _contents(entries, reading, masks, required=known is None)
    inventories = {entry: each for entry, each in found.items() if isinstance(each, Inventory)}
    drawn = {entry: each for entry, each in found.items() if not isinstance(each, Inventory)}
    if drawn and inventories:
        raise InputError(
            f"{next(iter(drawn)).mask} has a channel for each class, but {next(iter(inventories)).mask} does "
            "not. Save all the masks alike."
        )
    if drawn:
        coding = drawn_coding(drawn, reading, known)
    elif not known and (reading.outside or reading.rename):
        raise InputError(
            "--outside and --rename are for outlines, and these labels are mask images. For those, use "
            "--ignore and --classes."
        )
    elif known:
        coding = coding_for_test_masks(known, inventories.values(), reading)
    else:
        coding = _training_coding(inventories, reading, masks)
    check_spellings(coding, inventories, reading)
    if any(entry.mask is None for entry in entries):
        background_value(coding)
    return coding


def background_value(coding: MaskCoding) -> Value:
    """What an image without a mask holds everywhere."""
    if coding.background is not None:
        return coding.values[coding.background][0]
    if 0 in coding.ignored or not any(0 in values for values in coding.values):
        raise _which_background([values[0] for values in coding.values])
    return 0


def _which_background(values: Sequence[Value]) -> InputError:
    return InputError(
        f"Which of the mask values {spell(values)} is the background? --missing-masks background needs to "
        "know. Name it with --classes background=VALUE object=rest, or with a name for each value."
    )


def _contents(
    entries: Sequence[Entry], reading: MaskReading, masks: MaskCache, *, required: bool
) -> dict[Entry, Inventory | ClassNames]:
    problems: list[str] = []

    def content(entry: Entry) -> Inventory | ClassNames | None:
        with collecting(problems):
            if labels := entry.mask and masks.read(entry):
                return (
                    labels.inventory if isinstance(labels, RawMask) else class_names(named(labels, reading))
                )
        return None

    found = {entry: each for entry, each in zip(entries, thread_imap(content, entries), strict=True) if each}
    if required and not found:
        raise InputError(*sorted(problems) or ["No image has a mask."])
    return found


def _training_coding(
    inventories: dict[Entry, Inventory], reading: MaskReading, masks: MaskCache
) -> MaskCoding:
    totals = _MaskTotals.of(inventories.values(), reading)
    if reading.classes or reading.instances:
        coding = _named_coding(totals, reading)
    elif all(each.names for each in inventories.values()):
        coding = _listed_coding(inventories.values(), totals, reading)
    else:
        coding = _default_coding(totals, reading)
        if len(coding.classes) > 2 and not reading.ignores_nothing:
            refuse_if_ambiguous(coding, inventories, totals.pixels, reading, masks)
        # Masks of black objects on white have a 0 too, but it is not their background.
        if reading.missing_masks == "background" and 0 < 4 * totals.pixels[0] < max(totals.pixels.values()):
            raise _which_background([values[0] for values in coding.values])
    if len(coding.classes) > MAX_MASK_CLASSES:
        raise InputError(
            f"The masks hold {len(coding.classes):,} classes, and the limit is {MAX_MASK_CLASSES}. "
            "If they number objects, pass --instances, or merge them with --classes background=0 "
            "object=rest. If they are photographs, give images first."
        )
    return coding


@dataclass(frozen=True)
class _MaskTotals:
    """The values of all the masks together."""

    pixels: Counter[Value]
    palette: tuple[Value, ...] | None
    whites: tuple[Value, ...]
    """How the files write white, commonest first, if each is only black and white."""
    nodata: tuple[Value, ...]

    @classmethod
    def of(cls, inventories: Collection[Inventory], reading: MaskReading) -> "_MaskTotals":
        palette = _common_palette(inventories)
        spellings = [inventory.values if palette else inventory.colours for inventory in inventories]
        pixels = Counter[Value]()
        nodata, data = set[Value](), set[Value]()
        for values, inventory in zip(spellings, inventories, strict=True):
            for stored, value, count in zip(inventory.values, values, inventory.counts, strict=True):
                pixels[value] += count
                (nodata if stored == inventory.nodata else data).add(value)
        if nodata & data and not reading.ignore and not reading.classes:
            both = ",".join(map(str, in_order(nodata & data)))
            raise InputError(
                f"Some masks declare that {both} is no data, and others hold it without saying so. If it is "
                f"not labelled, pass --ignore {both}. If it is a class, pass --ignore none."
            )
        nodata -= data
        names_zero = any(0 in values for values in parse_classes(reading.classes).values())
        # Grains and confluent cells leave no background.
        if reading.instances or (reading.missing_masks == "background" and (len(pixels) == 1 or names_zero)):
            pixels[0] += 0
        nonzero = pixels.keys() - {0} - nodata
        two_level = (
            0 in pixels and nonzero <= WHITES and all(len(nonzero.intersection(s)) < 2 for s in spellings)
        )
        whites = sorted(in_order(nonzero), key=pixels.__getitem__, reverse=True) if two_level else []
        return cls(pixels, palette, tuple(whites), tuple(in_order(nodata)))

    @property
    def negative(self) -> tuple[Value, ...]:
        """These are not labelled, as in Python's masks."""
        return tuple(
            value
            for value in in_order(self.pixels.keys() - set(self.nodata))
            if isinstance(value, int) and value < 0
        )

    def stored(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """Values as a user names them, perhaps by a palette's colours. Those that occur come first."""
        indices = {colour: index for index, colour in enumerate(self.palette or ()) if index in self.pixels}
        stored = (value if value in self.pixels else indices.get(value, value) for value in values)
        return tuple(sorted(dict.fromkeys(stored), key=lambda value: value not in self.pixels))


def _common_palette(inventories: Collection[Inventory]) -> tuple[Value, ...] | None:
    """The masks' palette, if its indices are their values. Editors reorder palettes: then colours count."""
    indexed = [inventory for inventory in inventories if inventory.palette]
    if not indexed:
        return None
    shown = {pair for inventory in indexed for pair in zip(inventory.values, inventory.colours, strict=True)}
    colours = dict(shown)
    palettes = {inventory.palette or () for inventory in indexed}
    reordered = len(palettes) > 1 and not len(shown) == len(colours) == len(set(colours.values()))
    # Saving a white object on black with a palette may put white first, but an inverting lookup table
    # leaves the background, which is the larger part, at 0.
    at_zero = sum(each.counts[0] for each in indexed if each.values[0] == 0)
    white_first = shown == {(0, 255), (1, 0)} and 2 * at_zero < sum(sum(each.counts) for each in indexed)
    plain = {value for inventory in inventories if not inventory.palette for value in inventory.values} - {0}
    beside_colours = any(isinstance(value, str) or value in colours.values() for value in plain)
    # An editor numbers a palette from 0 up, so 0 and 255 alone are a two-level mask under a lookup table.
    if (reordered and colours.keys() != {0, 255}) or white_first or beside_colours:
        return None
    longest = max(palettes, key=lambda palette: (len(palette), str(palette)))
    return tuple(colours.get(index, colour) for index, colour in enumerate(longest))


def _named_coding(totals: _MaskTotals, reading: MaskReading) -> MaskCoding:
    """The classes that --classes gives."""
    ignored = totals.stored(reading.ignored_values)
    given = object_classes(reading.classes) if reading.instances else parse_classes(reading.classes)
    classes = {name: totals.stored(values) for name, values in given.items()}
    white = [name for name, values in classes.items() if WHITES.intersection(values)]
    if len(white) == 1 and not WHITES.intersection(ignored):
        classes[white[0]] = totals.stored(totals.whites + classes[white[0]])
    named = {value for values in classes.values() for value in values}
    others = tuple(value for value in in_order(totals.pixels) if value not in named and value not in ignored)
    unlabelled = totals.nodata + (() if reading.ignores_nothing else totals.negative)

    rest = next((index for index, values in enumerate(classes.values()) if values == (REST,)), None)
    if rest is not None:
        taken = tuple(value for value in others if value not in unlabelled) or others[-1:]
        classes[list(classes)[rest]] = taken[:1]
        others = tuple(value for value in others if value in unlabelled and value != taken[0])
    if absent := [name for name, values in classes.items() if totals.pixels.keys().isdisjoint(values)]:
        raise InputError(
            f"No mask has a pixel of {', '.join(absent)}. They hold {spell(totals.pixels)}; check --classes."
        )
    if reading.ignores_nothing and (left_out := set(others) - set(unlabelled)):
        raise InputError(f"--ignore is none, but --classes leaves out the mask values {spell(left_out)}.")
    return MaskCoding(tuple(classes), tuple(classes.values()), ignored + others, rest, totals.palette)


def _listed_coding(
    inventories: Collection[Inventory], totals: _MaskTotals, reading: MaskReading
) -> MaskCoding:
    """The classes that the lists beside the masks name."""
    stored = {(value, each.names.get(value)) for each in inventories for value in each.values}
    unnamed = in_order({value for value, name in stored if name is None})
    ignored = tuple(dict.fromkeys([*totals.stored(reading.ignored_values), *unnamed]))
    numbers = number_names(
        {(value, name) for value, name in stored if name and value not in ignored}, ignored
    )
    if len(numbers) < 2:
        raise InputError(f"Masks need two classes, but they hold only: {', '.join(numbers) or 'none'}.")
    singles = tuple((number,) for number in numbers.values())
    return MaskCoding(tuple(numbers), singles, ignored, palette=totals.palette)


def _default_coding(totals: _MaskTotals, reading: MaskReading) -> MaskCoding:
    """Each value is a class, named after it."""
    ignored = () if reading.ignores_nothing else totals.stored(reading.ignored_values + totals.negative)
    values = [value for value in in_order(totals.pixels) if value not in ignored]
    if len(values) < 2:
        raise InputError(f"Masks need two classes, but their labelled values are: {spell(values) or 'none'}.")
    nodata = _unlabelled_nodata(values, totals, reading)
    ignored, values = ignored + nodata, [value for value in values if value not in nodata]
    whites = tuple(value for value in totals.whites if value in values)
    if values[0] == 0 and (whites or len(values) == 2):
        levels = ((0,), whites or (values[1],))
        return MaskCoding(TWO_LEVELS, levels, ignored, palette=totals.palette)
    singles = tuple((value,) for value in values)
    return MaskCoding(tuple(map(str, values)), singles, ignored, palette=totals.palette)


def _unlabelled_nodata(values: list[Value], totals: _MaskTotals, reading: MaskReading) -> tuple[Value, ...]:
    """GIS tools often declare the background to be no data, so --ignore none makes a class of that."""
    nodata = tuple(value for value in totals.nodata if value in values)
    if len(values) - len(nodata) >= 2:
        return tuple(value for value in nodata if value != 0 or not reading.ignores_nothing)
    if reading.ignores_nothing:
        return ()
    raise InputError(
        f"The masks hold {spell(values)}, and declare that {spell(nodata)} is no data, which leaves fewer "
        "than two classes. If it is a class, such as the background, pass --ignore none."
    )
