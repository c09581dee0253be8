"""Whether labels are classes that a classifier can learn."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msmodels.errors import InputError, some


def check_classes(labels: Iterable[Any]) -> None:
    """Refuse a single class, and measurements in place of classes."""
    sizes = Counter(labels)
    if len(sizes) == 1:
        raise InputError(
            f"Every image has the class {next(iter(sizes))}, and a classifier needs at least two. Add a few "
            "images of another class, such as defective parts beside good ones. Images that are unlike "
            "either are then flagged as novel."
        )
    if not all(map(_is_number, sizes)):
        return
    fractions = [label for label in sizes if not float(label).is_integer()]
    # Text such as "0.5" names a class, such as a dose, unless most of the images have a value of their own.
    if fractions and (not isinstance(fractions[0], str) or 2 * len(sizes) > sizes.total()):
        raise InputError(
            f"The labels are continuous values, such as {some(list(map(str, fractions)), 3)}, and a "
            "classifier needs classes. Group them into a few ranges, and name each with text or a whole "
            "number."
        )


def _is_number(label: Any) -> bool:
    try:
        float(label)
    except (TypeError, ValueError):
        return False
    return True
