import pytest

from msmodels.evaluation.class_matching import match_mask_classes
from msmodels.reading.masks.coding import MaskCoding

RED, GREEN, BLUE = "#ff0000", "#00ff00", "#0000ff"


def named(rest=None, **classes):
    values = tuple(each if isinstance(each, tuple) else (each,) for each in classes.values())
    return MaskCoding(tuple(classes), values, rest=rest)


def unnamed(*values, palette=None):
    return MaskCoding(tuple(map(str, values)), tuple((value,) for value in values), palette=palette)


CASES = {
    "a stray value": (named(background=0, foreground=255), unnamed(0, 2, 255), {0: 0, 1: 2}),
    "names given later": (unnamed(0, 1, 2), named(cell=2, wall=1, ground=0), {0: 2, 1: 1, 2: 0}),
    "renamed": (named(ground=0, disc=1), named(ground=0, blob=1), {0: 0, 1: 1}),
    "saved with another value": (named(ground=0, disc=255), named(disc=7, ground=0), {0: 1, 1: 0}),
    "swapped": (named(ground=0, a=1, b=2), named(ground=0, a=2, b=1), {0: 0}),
    "a name moved on": (named(a=1, b=2), named(b=1, c=2), {0: 0}),
    "dropped": (unnamed(0, 1, 2), named(background=0, foreground=2), {0: 0, 2: 1}),
    "merged": (unnamed(0, 1, 2), named(ground=0, thing=(1, 2)), {0: 0}),
    "split with its name": (named(ground=(2, 3), a=1), named(ground=2, edge=3, a=1), {0: 0, 1: 2}),
    "split without": (named(background=0, foreground=(1, 255)), unnamed(0, 1, 255), {0: 0}),
    "the rest": (named(1, ground=0, cell=1), named(1, ground=0, nucleus=4), {0: 0, 1: 1}),
    "a reordered palette": (
        unnamed(0, 1, 2, palette=(0, RED, GREEN)),
        unnamed(0, 1, 2, palette=(0, GREEN, RED)),
        {0: 0, 1: 2, 2: 1},
    ),
    "a recoloured palette": (
        unnamed(0, 1, 2, palette=(0, RED, GREEN)),
        unnamed(0, 1, 2, palette=(0, BLUE, RED)),
        {0: 0, 1: 1, 2: 2},
    ),
    "a palette saved as colours": (
        unnamed(0, 1, 2, palette=(0, RED, GREEN)),
        unnamed(0, GREEN, RED),
        {0: 0, 1: 2, 2: 1},
    ),
}


@pytest.mark.parametrize(("earlier", "new", "expected"), CASES.values(), ids=CASES)
def test_classes_are_matched_by_identity(earlier, new, expected):
    assert match_mask_classes(earlier, new) == expected
