"""The classes of labels that name them, and their mask in the values of a `MaskCoding`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from msmodels.errors import InputError, some
from msmodels.reading.finding.listing import Entry, display_name
from msmodels.reading.masks.coding import BLANK, TWO_LEVELS, MaskCoding
from msmodels.reading.masks.values import Value
from msmodels.reading.outlines.drawing import DrawnMask, drawn_on
from msmodels.reading.outlines.outline import BACKGROUND, UNLABELLED, Drawing
from msmodels.reading.settings import MaskReading

UNCLASSIFIED = "unclassified"

ClassNames = frozenset[str | None]
"""The classes of a drawing. None stands for an outside that nobody has explained."""

_WHITE = 255
_ANY_OBJECT = (TWO_LEVELS[1], "object")


def named(drawing: Drawing, reading: MaskReading) -> Drawing:
    """The drawing with the user's names for its classes, and their answer on what lies outside."""
    renames = reading.renames

    def final(name: str | None) -> str:
        name = display_name(" ".join((name or "").split())) or UNCLASSIFIED
        matching = (new for old, new in renames.items() if fnmatchcase(name, old))
        name = renames.get(name) or next(matching, name)
        special = {BACKGROUND: BACKGROUND, UNLABELLED: UNLABELLED, "unlabeled": UNLABELLED}
        return special.get(name.lower(), name)

    names = {name: final(name) for name in {outline.name for outline in drawing.outlines}}
    outlines = [
        replace(each, name=UNLABELLED if each.is_crowd and reading.instances else names[each.name])
        for each in drawing.outlines
    ]
    return replace(drawing, outlines=outlines, outside=reading.outside or drawing.outside)


def class_names(drawing: Drawing) -> ClassNames:
    return frozenset({drawing.outside, *(outline.name for outline in drawing.outlines)})


def drawn_coding(
    classes: Mapping[Entry, ClassNames], reading: MaskReading, known: MaskCoding | None
) -> MaskCoding:
    """The coding for files with these `class_names`, or the ``known`` one if it has all their classes."""
    names = sorted({name for own in classes.values() for name in own if name} - {UNLABELLED})
    drawn = [name for name in names if name != BACKGROUND]
    merged = known.rest is not None if known else reading.instances
    problems = []
    if any(None in own for own in classes.values()):
        problems.append(
            "What lies outside the outlines? If everything of interest is outlined, pass --outside "
            "background. If the outlines are only examples, pass --outside unlabelled."
        )
    if UNCLASSIFIED in drawn and len(drawn) > 1 and not merged:
        files = list({str(entry.mask): None for entry, own in classes.items() if UNCLASSIFIED in own})
        problems.append(
            f"Some outlines have no class, in {some(files, 3)}. Give them one with --rename "
            f"{UNCLASSIFIED}=NAME, where NAME may be {BACKGROUND} or {UNLABELLED}."
        )
    if not known and (reading.classes or reading.ignore):
        problems.append(
            "--classes and --ignore are for the values of mask images, and these labels have names "
            f"({some(names)}). Change them with --rename OLD=NEW, where NEW may be {UNLABELLED}."
        )
    if problems:
        raise InputError(*problems)
    if known:
        if new := [name for name in names if _value(known, name, len(drawn)) is None]:
            raise InputError(
                f"The labels name {some(new)}, but the model's classes are {', '.join(known.classes)}. "
                f"Match them with --rename OLD=NEW, where NEW may be {UNLABELLED}."
            )
        return known
    if reading.missing_masks == "background":
        names = sorted({*names, BACKGROUND})
    if len(names) < 2 or (merged and BACKGROUND not in names):
        raise InputError(
            f"The labels need {'a background' if merged else 'two classes'}, but have only: "
            f"{some(names) or 'none'}. Outline some {BACKGROUND} too, or pass --outside background."
        )
    if merged:
        name = drawn[0] if len(drawn) == 1 and drawn != [UNCLASSIFIED] else "object"
        return MaskCoding((BACKGROUND, name), ((0,), (1,)), rest=1)
    if len(drawn) == 1:
        return MaskCoding(
            (BACKGROUND, TWO_LEVELS[1] if UNCLASSIFIED in drawn else drawn[0]), ((0,), (_WHITE,))
        )
    values = ({BACKGROUND: 0} if BACKGROUND in names else {}) | {name: at for at, name in enumerate(drawn, 1)}
    return MaskCoding(tuple(values), tuple((value,) for value in values.values()))


def drawn_mask(
    drawing: Drawing, coding: MaskCoding, grid: tuple[int, ...], downsample: int = 1
) -> tuple[DrawnMask, Sequence[Value]]:
    """A `named` drawing as a mask that numbers its objects, and the value of each number from 0."""
    objects: dict[tuple[str | None, object], int] = {}
    numbers = [
        objects.setdefault((each.name, (at,) if each.identity is None else each.identity), len(objects) + 1)
        for at, each in enumerate(drawing.outlines)
    ]
    names = [drawing.outside, *(name for name, _ in objects)]
    values = {name: _value(coding, str(name)) for name in set(names)}
    mask = drawn_on(drawing, numbers, grid, downsample)
    return mask, [BLANK if (value := values[name]) is None else value for name in names]


def _value(coding: MaskCoding, name: str, kinds: int = 1) -> Value | None:
    """How a class is written. Labels of one kind fit a model of one kind, if either has no name for it."""
    if name == UNLABELLED:
        return BLANK
    if name in coding.classes:
        label: int | None = coding.classes.index(name)
    elif name == BACKGROUND:
        label = coding.background
    elif coding.rest is not None and coding.rest != coding.background:
        label = coding.rest
    elif len(coding.classes) == 2 and coding.background is not None and kinds == 1:
        other = 1 - coding.background
        label = other if name == UNCLASSIFIED or coding.classes[other] in _ANY_OBJECT else None
    else:
        label = None
    return None if label is None else coding.values[label][0]
