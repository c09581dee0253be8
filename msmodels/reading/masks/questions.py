"""Refusing ambiguous masks, whose values may not be one class each, with the flags that would settle it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.pixels import mapped
from msmodels.reading.images import read_entry
from msmodels.reading.listing import Entry
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.files import Inventory, MaskCache, RawMask, fitted_to
from msmodels.reading.masks.regions import look_like_objects, look_like_strokes
from msmodels.reading.masks.values import Value, spell, value_colour
from msmodels.reading.settings import MaskReading

_NEARLY_BLANK = 0.9
_PARTLY_BLANK = 0.2
_SAME_COLOUR = 64
_SMALL_ID = 64
_EXAMINED_MASKS = 8
_EXAMINED_IMAGES = 4

_OTHERWISE = "If every value is a class, pass --ignore none."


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
    examined = _Examined([entry for entry in fullest if held[entry]], coding, blank, masks)
    merge = f"merge them with --classes background={blank} object=rest"
    otherwise = "If they are all classes, name them with --classes." if reading.ignore else _OTHERWISE

    if blank in values and examined.are_objects(values_recur=sum(map(len, held.values())) > len(drawn)):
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
    if share >= _NEARLY_BLANK or (share >= _PARTLY_BLANK and examined.are_strokes(reading)):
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


@dataclass(frozen=True)
class _Examined:
    """Entries with masks, of which the first few are looked at closely."""

    entries: Sequence[Entry]
    coding: MaskCoding
    blank: Value
    masks: MaskCache

    def are_objects(self, *, values_recur: bool) -> bool:
        regions = (self._regions(mask, mask.positions) for _, mask in self._first(_EXAMINED_MASKS))
        return look_like_objects(regions, values_recur=values_recur)

    def are_strokes(self, reading: MaskReading) -> bool:
        return look_like_strokes(self._images_with_regions(reading))

    def _images_with_regions(self, reading: MaskReading) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for entry, mask in self._first(_EXAMINED_IMAGES):
            with suppress(InputError):  # An image's problems are reported when the data set is read.
                pixels = read_entry(entry, reading).pixels
                if (fitted := fitted_to(mask, pixels.shape[:-1])) is not None:
                    yield pixels, self._regions(mask, fitted)

    def _first(self, count: int) -> Iterator[tuple[Entry, RawMask]]:
        return ((entry, self.masks.read(entry.mask)) for entry in self.entries[:count] if entry.mask)

    def _regions(self, mask: RawMask, positions: np.ndarray) -> np.ndarray:
        values = self.coding.translate(mask.inventory)
        labels = np.array([0 if value == self.blank else self.coding.label(value) + 1 for value in values])
        dtype = np.min_scalar_type(labels.max())
        return mapped(labels.astype(dtype).take, positions, dtype)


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
