"""How classes are written in a set of masks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.pixels import mapped
from msmodels.model_file.records import record
from msmodels.reading.masks.files import Inventory
from msmodels.reading.masks.values import REST, Value, parse_values, value_colour

UNLABELLED = -1
BLANK = "none"
"""The value of pixels that outlines leave unlabelled. No mask holds it."""
TWO_LEVELS = ("background", "foreground")
"""The classes of masks that hold 0 and one other value."""
WHITES = frozenset({1, 255, 65535})
"""The ways to write "on" in a two-level mask."""


@record("mask_coding")
@dataclass(frozen=True)
class MaskCoding:
    """Class ``i`` is called ``classes[i]``, read from any of ``values[i]`` and written as the first."""

    classes: tuple[str, ...]
    values: tuple[tuple[Value, ...], ...]
    ignored: tuple[Value, ...] = ()
    rest: int | None = None
    """The class of every other value, as when each object has its own. Without one they are unlabelled."""
    palette: tuple[Value, ...] | None = None
    """The colour of each value, if the masks had a palette."""

    def __post_init__(self) -> None:
        if len(self.classes) != len(self.values) or not self.values or not all(self.values):
            raise ValueError("a mask coding needs a value for each class")
        if self.rest is not None and self.rest not in range(len(self.classes)):
            raise ValueError("a mask coding gives its other values to a class that it lacks")
        for value in (*self._labels, *(self.palette or ())):
            if not re.fullmatch(r"-?[0-9]{1,18}|#[0-9a-f]{6}", str(value)):
                raise ValueError(f"{value!r} is not a mask value")

    @property
    def background(self) -> int | None:
        """The class that is called background, if any is: it holds no objects, and is not drawn."""
        return next((label for label, name in enumerate(self.classes) if name.lower() == "background"), None)

    def index(self, name: str) -> int:
        """The position of a class, given by its name or by one of its values."""
        if name in self.classes:
            return self.classes.index(name)
        if re.fullmatch(r"[0-9]+|#[0-9a-fA-F]{6}", name):
            label = self._labels.get(parse_values(name)[0], UNLABELLED)
            if label != UNLABELLED:
                return label
        raise InputError(f"There is no class {name!r}. The classes are {', '.join(self.classes)}.")

    def respelled(self, named: Mapping[str, tuple[Value, ...]]) -> "MaskCoding":
        """The same classes in masks that give them other values, which `parse_classes` has ``named``."""
        if set(named) != set(self.classes):
            raise InputError(f"--classes must name the model's classes: {', '.join(self.classes)}.")
        rest = next((label for label, name in enumerate(self.classes) if named[name] == (REST,)), None)
        free = next(value for value in count() if all(value not in own for own in named.values()))
        values = tuple((free,) if label == rest else named[name] for label, name in enumerate(self.classes))
        return MaskCoding(self.classes, values, rest=rest)

    def knows(self, value: Value) -> bool:
        return value in self._labels or self.rest is not None or value == BLANK

    def label(self, value: Value) -> int:
        return self._labels.get(value, UNLABELLED if self.rest is None or value == BLANK else self.rest)

    def translate(self, inventory: Inventory) -> tuple[Value, ...]:
        """A mask's values as this coding spells them.

        The same mask may be saved with a palette, with the palette in another order or in RGB, and a
        two-level one with any white. The spelling that leaves the fewest pixels unexplained is taken.
        Numbers that come with a list of names are matched to the classes by those.
        """
        values, colours = inventory.values, inventory.colours
        if inventory.names:
            return self._with_own_white(tuple(self._by_name(value, inventory.names) for value in values))
        spellings = [colours, values]
        if self.palette is not None:
            if inventory.palette and tuple(map(self._colour, values)) == colours:
                return values
            indexed = tuple(self._indices.get(colour, colour) for colour in colours)
            in_colour = inventory.palette is not None or any(isinstance(value, str) for value in values)
            spellings = [indexed, values] if in_colour else [values, indexed]

        def unexplained(spelling: tuple[Value, ...]) -> int:
            return sum(
                n for value, n in zip(spelling, inventory.counts, strict=True) if value not in self._labels
            )

        return min(map(self._with_own_white, spellings), key=unexplained)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        """Labels as the training masks' own values, with a last axis of RGB if those were colours."""
        table = self._written
        return mapped(
            lambda part: table.take(part, axis=0), labels, table.dtype, labels.shape + table.shape[1:]
        )

    @cached_property
    def _labels(self) -> dict[Value, int]:
        labels = {value: label for label, values in enumerate(self.values) for value in values}
        return labels | dict.fromkeys(self.ignored, UNLABELLED)

    @cached_property
    def _indices(self) -> dict[Value | None, Value]:
        return {self._colour(value): value for value in reversed(self._labels)}

    @cached_property
    def _written(self) -> np.ndarray:
        """What to write for each label. The ignored value comes last, where the label -1 finds it."""
        written = [values[0] for values in self.values] + list(self.ignored[:1])
        numbers = [value for value in written if isinstance(value, int)]
        if len(numbers) < len(written):
            return np.array([value_colour(value) for value in written]).clip(0, 255).astype(np.uint8)
        return np.array(numbers, np.result_type(*map(np.min_scalar_type, numbers)))

    def _by_name(self, value: Value, names: Mapping[Value, str]) -> Value:
        if value == 0 and value not in names and value not in self.ignored:
            return BLANK  # It is unpainted, whatever 0 was in other masks.
        if names.get(value) not in self.classes or value in self.ignored:
            return value
        own = self.values[self.classes.index(names[value])]
        return value if value in own else own[0]

    def _colour(self, value: Value) -> Value | None:
        palette = self.palette or ()
        return palette[value] if isinstance(value, int) and 0 <= value < len(palette) else None

    def _with_own_white(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        blank = {0, *self.ignored}
        ours, theirs = self._labels.keys() - blank, set(values) - blank
        two_level = len(theirs) == 1 and ours and theirs | ours <= WHITES
        if two_level and not theirs <= ours and {0, *WHITES}.isdisjoint(self.ignored):
            return tuple(value if value in blank else min(ours) for value in values)
        return values
