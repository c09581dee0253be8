"""Refusing masks that could be read as the wrong classes, or scored only in part, with the flags to use."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from msmodels.errors import InputError, some
from msmodels.imaging.pixels import mapped
from msmodels.reading.finding.formats import image_format
from msmodels.reading.finding.listing import Entry
from msmodels.reading.images import read_entry
from msmodels.reading.masks.cache import MaskCache
from msmodels.reading.masks.coding import UNLABELLED, MaskCoding
from msmodels.reading.masks.files import Inventory, RawMask, fitted_to
from msmodels.reading.masks.label_names import BACKGROUND, LIST_NAME, conflicting
from msmodels.reading.masks.regions import is_solid, look_like_objects, look_like_strokes
from msmodels.reading.masks.values import Value, in_order, parse_classes, spell, value_colour
from msmodels.reading.settings import MaskReading

_STRAY_SHARE = 0.02
_VALUES_NAMED = 12
_NEARLY_BLANK = 0.9
_PARTLY_BLANK = 0.2
_SAME_COLOUR = 64
_SMALL_ID = 64
_EXAMINED_MASKS = 8
_EXAMINED_IMAGES = 4
_LEAST_LABEL_MAPS = 3

_OTHERWISE = "If every value is a class, pass --ignore none."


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
    merges = len(scored) == 1 and len(pixels) > 1 and not pixels.keys() <= set(coding.values[min(scored)])
    if merges and not reading.instances:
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


def refuse_if_ambiguous(
    coding: MaskCoding,
    inventories: Mapping[Entry, Inventory],
    pixels: Counter[Value],
    reading: MaskReading,
    masks: MaskCache,
) -> None:
    """``coding`` makes a class of each of three or more values, of which the masks have ``pixels``."""
    values = [own[0] for own in coding.values]
    on_white = 255 in values and pixels[255] > pixels[0] and any(isinstance(value, str) for value in values)
    blank = 255 if on_white else 0
    drawn = [value for value in values if value != blank]
    held = {entry: set(coding.translate(each)).intersection(drawn) for entry, each in inventories.items()}
    # Chosen by content, so that neither the names nor the order of the files decide.
    fullest = sorted(held, key=lambda entry: (len(held[entry]), inventories[entry].counts), reverse=True)
    # Each value's fullest mask comes first, since a mask may hold only some of the values.
    firsts = {value: entry for entry in reversed(fullest) for value in held[entry]}.values()
    fullest.sort(key=set(firsts).__contains__, reverse=True)
    examined = [entry for entry in fullest if held[entry]]
    merge = f"pass --instances, or merge them with --classes background={blank} object=rest"
    otherwise = "If they are all classes, name them with --classes." if reading.ignore else _OTHERWISE

    regions = (each for _, each in _with_regions(examined[:_EXAMINED_MASKS], coding, blank, masks))
    recur = sum(map(len, held.values())) > len(drawn)
    of_organs = _are_label_maps(held) and all(
        is_solid(each) for _, each in _with_regions(examined[:_EXAMINED_IMAGES], coding, blank, masks)
    )
    if blank in values and not of_organs and look_like_objects(regions, values_recur=recur):
        raise InputError(
            f"The masks hold {spell(values)}, and nearly each is one object. If they number the objects, "
            f"{merge}. If they are strokes, pass {_ignoring(blank, reading)}. {otherwise}"
        )
    others = [value for value in values if value != 255]
    if 255 in values and all(isinstance(value, int) and value < _SMALL_ID for value in others):
        raise InputError(
            f"The masks hold 255 beside {spell(others)}. If it marks pixels that are not labelled, pass "
            f"{_ignoring(255, reading)}. {otherwise}"
        )
    if reading.ignore:
        return
    share = pixels[blank] / pixels.total() if blank in values else 0
    pairs = _with_images(_with_regions(examined[:_EXAMINED_IMAGES], coding, blank, masks), reading)
    # One class and a stray pixel here and there are no strokes of two classes.
    painted = [value for value in drawn if pixels[value] > sum(value in own for own in held.values())]
    nearly_blank = share >= _NEARLY_BLANK and not of_organs
    if nearly_blank or (share >= _PARTLY_BLANK and len(painted) > 1 and look_like_strokes(pairs)):
        raise InputError(
            f"The masks are {share:.1%} {blank}, beside {spell(drawn)}. If they are scribbles and {blank} is "
            f"not labelled, pass --ignore {blank}. If the values number objects, {merge}. {_OTHERWISE}"
        )
    groups = _groups(held.values())
    if len(groups) > 1 and len(set(map(len, groups))) == 1 and (len(groups[0]) > 1 or _are_one_colour(drawn)):
        first, second = sorted(map(spell, groups))[:2]
        raise InputError(
            f"Some masks hold {first} and others {second}, but none holds values of both. If they are the "
            f"same classes, give each class all its values with --classes NAME=VALUE,VALUE. {_OTHERWISE}"
        )


def _are_label_maps(held: Mapping[Entry, set[Value]]) -> bool:
    """Whether several NIfTI masks all hold the same values, as those do that mark a few small organs."""
    is_nifti = all(entry.mask and image_format(entry.mask) == "NIFTI" for entry in held)
    return is_nifti and len(held) >= _LEAST_LABEL_MAPS and len(set(map(frozenset, held.values()))) == 1


def _with_regions(
    entries: Sequence[Entry], coding: MaskCoding, blank: Value, masks: MaskCache
) -> Iterator[tuple[Entry, np.ndarray]]:
    """Each entry's mask as `regions`: its labels as positive numbers, with 0 where it is blank."""
    for entry in entries:
        mask = cast(RawMask, masks.read(entry))
        values = coding.translate(mask.inventory)
        labels = np.array([0 if value == blank else coding.label(value) + 1 for value in values])
        dtype = np.min_scalar_type(labels.max())
        yield entry, mapped(labels.astype(dtype).take, mask.positions, dtype)


def _with_images(
    examined: Iterable[tuple[Entry, np.ndarray]], reading: MaskReading
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for entry, regions in examined:
        with suppress(InputError):  # An image's problems are reported when the data set is read.
            pixels = read_entry(entry, reading).pixels
            if (fitted := fitted_to(regions, pixels.shape[:-1])) is not None:
                yield pixels, fitted


def _are_one_colour(values: Sequence[Value]) -> bool:
    """Whether they differ no more than estimates of one colour from blurred masks do."""
    colours = [value_colour(value) for value in values if isinstance(value, str)]
    return len(colours) == len(values) and np.ptp(colours, axis=0).max() <= _SAME_COLOUR


def _ignoring(value: Value, reading: MaskReading) -> str:
    return f"--ignore {','.join(map(str, [*reading.ignored_values, value]))}"


def _groups(held: Iterable[set[Value]]) -> list[set[Value]]:
    """The sets of values that are linked by sharing masks."""
    groups: list[set[Value]] = []
    for values in filter(None, held):
        linked = values.union(*(group for group in groups if group & values))
        groups = [group for group in groups if not group & values] + [linked]
    return groups
