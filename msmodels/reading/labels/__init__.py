"""Finding each image's class: from its folder, its name, a table or an IDX file."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msmodels.batches import grouped
from msmodels.errors import InputError, some
from msmodels.imaging.limits import MAX_CLASSES
from msmodels.reading.finding.channel_files import with_channel_groups
from msmodels.reading.finding.formats import READABLE, has_image_ending, store_format
from msmodels.reading.finding.listing import (
    Contents,
    Entry,
    Listing,
    ListingError,
    display_name,
    find_images,
    folder_contents,
    list_idx,
    refusals,
    search_names,
    with_groups,
)
from msmodels.reading.finding.parts import with_parts
from msmodels.reading.idx import idx_labels_path, is_idx_images, read_idx
from msmodels.reading.labels.spellings import with_one_spelling
from msmodels.reading.labels.tables import choose_table, left_out_note, list_table
from msmodels.reading.settings import LabelReading
from msmodels.reading.tables import TABLE_ENDINGS

_SPLIT = re.compile(
    r"(.*[-_ ])?(train(ing)?|test(ing)?|val(id|idation)?|dev)([-_ ]?(set|data))?", re.IGNORECASE
)
_IMAGES_AND_MASKS = re.compile(r"(annotations|gt) (images?|imgs?)|(images?|imgs?) (masks?|labels)")
_LAYOUTS = ("folder", "parent", "name", "file")
_NUMBER = re.compile(r"^[0-9]+[-_. ]+(?=\D+$)|[-_. ]*\(?[0-9]+\)?$")


def list_labelled(data: str | Path, reading: LabelReading) -> Listing:
    """The images of a folder, a table or an IDX file, each with its class and any group."""
    data = Path(data)
    if is_idx_images(data):
        entries = Listing(with_groups(_list_digits(data), reading.groups))
    elif has_image_ending(data.name) if data.is_file() else store_format(data):
        raise InputError(f"{data} is one image. Give the folder that holds all classes, or a table of them.")
    else:
        found = _list_named_table(data, reading) if data.is_file() else _list_folder(data, reading)
        entries = with_channel_groups(with_parts(with_one_spelling(found), reading))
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


def _list_named_table(table: Path, reading: LabelReading) -> Listing:
    entries = list_table(table, reading, lambda: find_images(table.parent))
    # The table's own folder may hold much else, so only the folder that its images share is searched.
    folders = {Path(os.path.normpath(entry.path.parent)) for entry in entries}
    if all(folder.absolute().is_relative_to(table.parent.absolute()) for folder in folders):
        folders = {Path(os.path.commonpath([folder.absolute() for folder in folders]))}
    beside = (folder_contents(folder).for_training() for folder in sorted(folders) if folder.is_dir())
    images = list({image.path: image for contents in beside for image in contents.images}.values())
    return Listing(entries, [*entries.notes, *left_out_note(table, entries, images)])


def _list_folder(folder: Path, reading: LabelReading) -> Listing:
    contents = folder_contents(folder).for_training()
    if not contents.images:
        return Listing(with_groups(_list_digits(_only_idx(folder, contents)), reading.groups))
    try:
        by_layout, failure = _list_layout(folder, contents.images, reading), None
    except InputError as error:
        by_layout, failure = Listing(), error
    endings = set() if reading.class_from in _LAYOUTS else TABLE_ENDINGS
    is_table = grouped(contents.others, lambda entry: entry.path.suffix.lower() in endings)
    tables, others = is_table.get(True, []), Contents([], is_table.get(False, [])).listing().notes
    by_table = choose_table(tables, contents.images, by_layout, reading)
    if by_table:
        return Listing(by_table, [*by_table.notes, *others])
    if failure:
        usable = failure.entries if isinstance(failure, ListingError) else []
        raise ListingError(*failure.problems, *by_table.notes, entries=usable)
    return Listing(with_groups(by_layout, reading.groups), [*by_layout.notes, *by_table.notes, *others])


def _list_layout(folder: Path, images: list[Entry], reading: LabelReading) -> Listing:
    """The classes that the folders or the names show."""
    # A file in a class's folder is refused when it is read. Elsewhere, it must not shape the classes first.
    refused = refusals([image for image in images if "/" not in image.name])
    images = [image for image in images if image not in refused]
    if refused and not (reading.skip_unreadable and images):
        raise ListingError(*refused.values(), entries=images)
    try:
        labels = _classes(folder, images, reading)
    except ListingError as error:
        raise ListingError(*error.problems, entries=images) from None
    return Listing(
        [replace(image, label=display_name(label)) for image, label in zip(images, labels, strict=True)],
        [f"Skipped: {problem}" for problem in refused.values()],
    )


def _only_idx(folder: Path, contents: Contents) -> Path:
    files = [entry.path for entry in contents.others if entry.path.parent == folder]
    found = list({path.name.removesuffix(".gz"): path for path in files if is_idx_images(path)}.values())
    if not found:
        raise InputError(f"{folder} holds no images ({READABLE}).", *contents.listing().notes)
    if len(found) > 1:
        found.sort(key=lambda path: "train" not in path.name)
        raise InputError(f"{folder} holds several sets. Name one, as in: {found[0]} --test {found[1]}")
    return found[0]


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
