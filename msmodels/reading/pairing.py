"""Pairing images with their masks or outlines by name, never by order."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from msmodels.batches import grouped
from msmodels.errors import InputError, collecting
from msmodels.reading.finding.channel_files import with_channel_groups
from msmodels.reading.finding.formats import READABLE, renamed, stem
from msmodels.reading.finding.label_file import LabelFile
from msmodels.reading.finding.listing import (
    Contents,
    Entry,
    Listing,
    ListingError,
    display_name,
    files_note,
    folder_contents,
    is_one_file,
    refusals,
    with_groups,
)
from msmodels.reading.finding.name_matching import has_mask_word, match_exactly, match_names, match_several
from msmodels.reading.finding.parts import mask_parts, with_parts
from msmodels.reading.masks.embedded import embedded_labels, has_channel_layers
from msmodels.reading.masks.painted import PAINTED_FILE, painted_file
from msmodels.reading.outlines.files import OUTLINE_FORMATS, outline_entries
from msmodels.reading.settings import MaskReading

_TIME_POINT = re.compile(r"_t(\d+)")


def list_masked(images: str | Path, masks: str | Path, reading: MaskReading) -> Listing:
    """Each image with its labels. Give two files, two folders, or twice the one that holds both."""
    images, masks = Path(images), Path(masks)
    reading = _as_painted(reading, masks) if painted_file(masks) else reading
    pictures, candidates, notes = _both_sides(images, masks, reading)
    refused = refusals([*pictures, *(mask for mask in candidates if not mask.label_files)])
    # A file that describes a whole data set may name more images than the one that is given.
    is_index = is_one_file(images) and len({own.key for mask in candidates for own in mask.label_files}) > 1
    if is_one_file(images) and is_one_file(masks) and len(pictures) == len(candidates) and not is_index:
        pairs = {image: [mask] for image, mask in zip(pictures, candidates, strict=True)}
    else:
        pairs = pair(pictures, candidates, refused)

    # A file that cannot be read is refused with its pair when they are read, or here if it has none.
    paired = {*pairs, *(mask for own in pairs.values() for mask in own)}
    unreadable = [problem for entry, problem in refused.items() if entry not in paired]
    problems = [] if reading.skip_unreadable else unreadable
    notes += [f"Skipped: {problem}" for problem in unreadable]
    problems += [
        f"{_title(mask)} is the mask of no image: no name in {images} matches it, or several do."
        for mask in candidates
        if mask not in paired and mask not in refused and not is_index
    ]
    unmasked = [image for image in pictures if image not in pairs and image not in refused]
    if reading.missing_masks == "refuse" and unmasked:
        problems += [f"{image.title} has no mask in {masks}." for image in unmasked]
        problems.append(
            "If images without a mask show only background, as good parts do, pass "
            "--missing-masks background. To leave them out, pass --missing-masks skip."
        )
    elif reading.missing_masks == "skip":
        notes += files_note("These images have no mask, and are left out", unmasked)
    by_class = any(len(own) > 1 for own in pairs.values())
    classes = match_several(pictures, candidates) if by_class else {}
    entries = [
        with_labels(image, pairs[image], reading, classes) if image in pairs else image
        for image in pictures
        if image in pairs or (reading.missing_masks == "background" and image not in refused)
    ]
    if problems:
        raise ListingError(*problems, entries=entries)
    return with_channel_groups(Listing(with_groups(entries, reading.groups), notes))


def pair(
    images: list[Entry], masks: list[Entry], unreadable: Collection[Entry] = ()
) -> dict[Entry, list[Entry]]:
    """Each image's masks. It has several only if the path of every mask names an image and something more."""
    pairs = _pair_readable_first(images, masks, unreadable)
    if len(pairs) < len(masks) and not unreadable:
        found = match_several(images, masks)
        several = grouped(found, lambda mask: found[mask][0])
        distinct = {(image, name) for image, name in found.values() if name}
        if len(distinct) == len(masks) > len(several):
            return several
    return {image: [mask] for image, mask in pairs.items()}


def with_labels(
    image: Entry, masks: list[Entry], reading: MaskReading, classes: dict[Entry, tuple[Entry, str]]
) -> Entry:
    """The image's entry with these masks, of which the ``classes`` name those that show one class each."""
    first = masks[0]
    files = first.label_files
    if classes:
        files = tuple(
            replace(own, name=display_name(classes[mask][1]))
            for mask in masks
            for own in mask.label_files or [LabelFile(mask.path, mask.part)]
        )
    elif not files and has_channel_layers(first, image, reading):
        files = (LabelFile(first.path, first.part, by_channel=True),)
    return replace(image, mask=first.path, mask_part=first.part, label_files=files)


def time_point(image: Entry) -> int | None:
    """Which frame of a time-lapse the image is, if that alone tells it from its file's others."""
    return int(found[1]) if (found := _TIME_POINT.fullmatch(image.suffix)) else None


def by_time_point(outlines: list[Entry], images: list[Entry]) -> list[Entry]:
    """The outlines, of which those that are named after a time-lapse become a set for each time point."""
    frames = grouped((image for image in images if time_point(image) is not None), lambda own: own.path)
    movies = [
        Entry(path, renamed(first.name, stem(first.name).removesuffix(first.suffix)))
        for path, (first, *_) in frames.items()
    ]
    owners = {mask: movie for movie, mask in match_exactly(movies, outlines).items()}
    if len(movies) == len(outlines) == 1 and not match_exactly(images, outlines):
        owners = {outlines[0]: movies[0]}
    return [
        *(mask for mask in outlines if mask not in owners),
        *(
            Entry(mask.path, image.name, label_files=(replace(*mask.label_files, frame=time_point(image)),))
            for mask, movie in owners.items()
            for image in frames[movie.path]
        ),
    ]


def contents_of(path: Path, other: Path) -> Contents:
    """The files below ``path`` and not below the ``other`` folder. A lone file counts as an image."""
    if is_one_file(path):
        return Contents([Entry(path, display_name(path.name))], [])
    return folder_contents(path, [other]).for_training()


def _as_painted(reading: MaskReading, masks: Path) -> MaskReading:
    if reading.instances:
        raise InputError(f"The masks in {masks} number classes, not objects. Use predict --split instead.")
    skips = reading.missing_masks == "refuse"
    return reading.model_copy(update={"missing_masks": "skip"}) if skips else reading


def _both_sides(
    images: Path, masks: Path, reading: MaskReading
) -> tuple[list[Entry], list[Entry], list[str]]:
    """The images, the masks or sets of outlines, and notes on the files that are neither."""
    sides = []
    problems: list[str] = []
    for side, other in ((images, masks), (masks, images)):
        with collecting(problems):
            sides.append(contents_of(side, other))
    if problems:
        raise InputError(*dict.fromkeys(problems))
    (pictures, beside), (rasters, others) = ((side.images, side.others) for side in sides)
    others = [entry for entry in others if entry.path.name != PAINTED_FILE]
    shared = images.samefile(masks)
    if shared and (own := embedded_labels(parts := with_parts(pictures, reading), reading)):
        return parts, own, list(Contents([], beside).listing().notes)
    if shared:
        rasters = list(filter(has_mask_word, pictures))
        rasters = rasters if len(rasters) < len(pictures) else []
    # Masks that lie among outlines were probably made from them. JPEGs there are rather photographs.
    has_masks = any(entry.path.suffix.lower() not in (".jpg", ".jpeg") for entry in rasters)
    searched = rasters if is_one_file(masks) else [] if has_masks and not reading.outside else others
    outlines = outline_entries(searched)
    used = {entry.path for entry in outlines}
    unused = (Contents([], [entry for entry in side if entry.path not in used]) for side in (beside, others))
    notes = list(dict.fromkeys(note for side in unused for note in side.listing().notes))
    if not pictures:
        problems.append(f"{images} holds no images ({READABLE}).")
    if not (rasters or outlines) and shared and pictures:
        problems.append(
            f"{images} is given for both images and masks, but no name such as a_mask tells which."
        )
    elif not (rasters or outlines or shared):
        problems.append(f"{masks} holds no images ({READABLE}), and no outlines ({OUTLINE_FORMATS}).")
    if problems:
        raise InputError(*problems, *notes)
    if outlines:
        parts = with_parts(pictures, reading)
        notes += files_note("These images are not used as masks, since there are outlines", rasters) * (
            not is_one_file(masks)
        )
        return parts, by_time_point(outlines, parts), notes
    parts = with_parts([entry for entry in pictures if not (shared and has_mask_word(entry))], reading)
    return parts, mask_parts(rasters, parts, reading), notes


def _pair_readable_first(
    images: list[Entry], masks: list[Entry], unreadable: Collection[Entry]
) -> dict[Entry, Entry]:
    """``a.czi`` beside its export ``a.tif`` must not make the name ``a`` ambiguous."""
    sides = [[entry for entry in side if entry not in unreadable] for side in (images, masks)]
    pairs = match_names(*sides) if all(sides) else {}
    taken = set(pairs.values())
    for image, mask in (match_names(images, masks) if unreadable else {}).items():
        if image not in pairs and mask not in taken:
            pairs[image] = mask
    return pairs


def _title(mask: Entry) -> str:
    return f"{mask.title} ({mask.name})" if any(own.key for own in mask.label_files) else mask.title
