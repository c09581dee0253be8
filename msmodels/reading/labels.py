"""Finding each image's class: from its folder, its name, a table or an IDX file."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msmodels.errors import InputError
from msmodels.output_marker import output_owners
from msmodels.reading.formats import READABLE, has_image_ending
from msmodels.reading.idx import idx_labels_path, is_idx_images, read_idx
from msmodels.reading.label_tables import NoLabelColumnsError, list_table
from msmodels.reading.limits import MAX_CLASSES
from msmodels.reading.listing import (
    Entry,
    ListingError,
    find_images,
    is_clutter,
    list_idx,
    search_names,
    some,
    with_groups,
)
from msmodels.reading.settings import LabelReading
from msmodels.reading.tables import TABLE_ENDINGS

_SPLIT = re.compile(
    r"(.*[-_ ])?(train(ing)?|test(ing)?|val(id|idation)?|dev)([-_ ]?(set|data))?", re.IGNORECASE
)
_IMAGES_AND_MASKS = re.compile(r"(annotations|gt) (images?|imgs?)|(images?|imgs?) (masks?|labels)")
_LAYOUTS = ("folder", "parent", "name", "file")
_NUMBER = re.compile(r"^[0-9]+[-_. ]+(?=\D+$)|[-_. ]*\(?[0-9]+\)?$")


def list_labelled(data: str | Path, reading: LabelReading) -> list[Entry]:
    """The images of a folder, a table or an IDX file, each with its class and any group."""
    data = Path(data)
    if is_idx_images(data):
        entries = with_groups(_list_digits(data), reading.groups)
    elif not data.is_file():
        entries = _list_folder(data, reading)
    elif has_image_ending(data.name):
        raise InputError(f"{data} is one image. Give the folder that holds all classes, or a table of them.")
    else:
        entries = list_table(data, reading)
    if (count := len({entry.label for entry in entries})) > MAX_CLASSES:
        raise InputError(f"{data} has {count:,} classes, and the limit is {MAX_CLASSES:,}.")
    return entries


def _list_digits(images: Path) -> list[Entry]:
    entries, path = list_idx(images), idx_labels_path(images)
    labels = read_idx(path)
    if labels.shape != (len(entries),):
        raise InputError(f"{images} has {len(entries):,} images, but {path} has {labels.size:,} labels.")
    return [
        Entry(images, entry.name, str(label), index=entry.index)
        for entry, label in zip(entries, labels.tolist(), strict=True)
    ]


def _list_folder(folder: Path, reading: LabelReading) -> list[Entry]:
    entries = find_images(folder)
    files = sorted(path for path in folder.iterdir() if path.is_file() and not is_clutter(path.name))
    if not entries:
        return with_groups(_list_digits(_only_idx(folder, files)), reading.groups)
    if reading.class_from not in _LAYOUTS:
        ours = output_owners(folder)  # Our own predictions.csv has a path and a label too.
        tabled = _list_tables([path for path in files if path.name not in ours], entries, reading)
        if tabled:
            return tabled
    try:
        labels = _classes(folder, entries, reading)
    except ListingError as error:
        raise ListingError(*error.problems, entries=entries) from None
    labelled = [replace(entry, label=label) for entry, label in zip(entries, labels, strict=True)]
    return with_groups(labelled, reading.groups)


def _only_idx(folder: Path, files: list[Path]) -> Path:
    found = list({path.name.removesuffix(".gz"): path for path in files if is_idx_images(path)}.values())
    if not found:
        raise InputError(f"{folder} holds no images ({READABLE}).")
    if len(found) > 1:
        found.sort(key=lambda path: "train" not in path.name)
        raise InputError(f"{folder} holds several sets. Name one, as in: {found[0]} --test {found[1]}")
    return found[0]


def _list_tables(files: list[Path], images: list[Entry], reading: LabelReading) -> list[Entry]:
    """A table of labels beside the images outranks their names, unless it only picks from class folders."""
    foldered = len({image.path.parent for image in images}) > 1
    listed = {}
    for path in files:
        if path.suffix.lower() in TABLE_ENDINGS - {".txt"} and path.stat().st_size:
            with suppress(InputError if foldered else NoLabelColumnsError):
                entries = list_table(path, reading)
                if not (foldered and len(entries) < len(images) and _follows_folders(entries)):
                    listed[str(path)] = entries
    if len(listed) > 1:
        raise InputError(f"There are several tables of labels. Name one of them: {some(list(listed))}.")
    return next(iter(listed.values()), [])


def _follows_folders(entries: list[Entry]) -> bool:
    folders = {entry.path.parent for entry in entries}
    return len({(entry.path.parent, entry.label) for entry in entries}) == len(folders)


def _classes(folder: Path, entries: list[Entry], reading: LabelReading) -> list[str]:
    paths = [PurePosixPath(entry.name) for entry in entries]
    match reading.class_from:
        case None if any(path.parent.name for path in paths):
            return _classes_from_folders(folder, paths)
        case None:
            return _classes_from_names(folder, paths, tiled=reading.tile is not None)
        case "folder":
            return [path.parts[0] for path in _in_folders(folder, paths)]
        case "parent":
            return [path.parent.name for path in _in_folders(folder, paths)]
        case "name":
            return [_without_number(path.stem) for path in paths]
        case "file":
            return [path.stem for path in paths]
        case pattern:
            return search_names(entries, pattern, "--class-from")


def _in_folders(folder: Path, paths: list[PurePosixPath]) -> list[PurePosixPath]:
    if loose := [path for path in paths if not path.parent.name]:
        raise ListingError(
            *(f"{folder / path} is in no class's folder. Move it into one, or away." for path in loose)
        )
    return paths


def _classes_from_folders(folder: Path, paths: list[PurePosixPath]) -> list[str]:
    tops = sorted({path.parts[0] for path in _in_folders(folder, paths)})
    below = [PurePosixPath(*path.parts[1:]) for path in paths]
    inner = {path.parts[0] for path in below if path.parent.name}
    if len(tops) == 1 and len(inner) > 1:
        # An archive often unpacks into one more folder.
        return _classes_from_folders(folder / tops[0], below)
    splits = sorted(filter(_SPLIT.fullmatch, tops), key=lambda name: "train" not in name.lower())
    if len(splits) > 1:
        raise InputError(
            f"{folder} holds the parts of a split ({some(splits)}), not classes. Name one, as in: "
            f"{folder / splits[0]} --test {folder / splits[1]}"
        )
    if _IMAGES_AND_MASKS.fullmatch(" ".join(sorted(map(str.lower, tops)))):
        raise InputError(
            f"{folder} holds {tops[0]} and {tops[1]}, not classes. A segmenter takes both folders."
        )
    shared = len({path.parts[:2] for path in paths if len(path.parts) > 2}) > len(inner)
    if shared and len(set(map(_without_number, tops))) == 1 < len(set(map(_without_number, inner))):
        raise InputError(
            f"In {folder} the classes could be {some(tops, 3)} (--class-from folder) or "
            f"{some(sorted(inner), 3)} (--class-from parent). Say which."
        )
    return [path.parts[0] for path in paths]


def _classes_from_names(folder: Path, paths: list[PurePosixPath], *, tiled: bool) -> list[str]:
    """``bat-1`` and ``bat-2`` are both bats, but ``D1`` and ``D2``, cut into tiles, are two textures."""
    stems = [path.stem for path in paths]
    names = list(map(_without_number, stems))
    if tiled:
        return names if len(set(names)) > 1 else stems
    sizes = Counter(names)
    if len(sizes) == 1 or 2 * list(sizes.values()).count(1) > len(names):
        raise InputError(
            f"The names in {folder} ({some(stems, 3)}) do not show two classes of several images. Put each "
            "class in a folder, or give a table of path and label. If each file is a class, cut it up with "
            "--tile 3x3; otherwise say where the class is with --class-from."
        )
    return names


def _without_number(stem: str) -> str:
    return _NUMBER.sub("", stem, count=1) or stem
