"""The file by which a folder of painted masks describes itself, so that it is read without any flag.

It names the masks' numbers. In such masks 0 is not labelled, and an image without one has not been painted.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.imaging.limits import MAX_MASK_CLASSES

PAINTED_FILE = "painted.toml"

_HEADING = "# The class of each number in these masks. 0 is not labelled.\n"


def painted_file(path: Path) -> Path | None:
    """The file that describes a mask or a folder of them. It lies there, or in a folder above."""
    files = (folder / PAINTED_FILE for folder in (path, *path.absolute().parents))
    return next(filter(Path.is_file, files), None)


def read_painted_classes(path: Path) -> dict[int, str]:
    """The name of each number, in rising order."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    classes = table.get("classes")
    numbers = list(classes.values()) if isinstance(classes, dict) and len(table) == 1 else []
    in_range = all(type(number) is int and 0 < number <= MAX_MASK_CLASSES for number in numbers)
    if not numbers or not in_range or len(set(numbers)) < len(numbers):
        raise InputError(
            f"{path} must hold only [classes], with a line such as nucleus = 2 for each class, and a "
            f"different number from 1 to {MAX_MASK_CLASSES} on each."
        )
    return dict(sorted(zip(numbers, table["classes"], strict=True)))


def write_painted_classes(path: Path, names: Mapping[int, str]) -> None:
    with replacing(path) as unfinished:
        table = {"classes": {name: number for number, name in names.items()}}
        unfinished.write_text(_HEADING + tomli_w.dumps(table), "utf-8")
