"""Pairing images with their masks by name, never by order."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from msmodels.batches import grouped
from msmodels.errors import InputError, collecting
from msmodels.reading.channel_files import with_channel_groups
from msmodels.reading.listing import (
    Entry,
    Listing,
    ListingError,
    files_note,
    is_one_file,
    list_images,
    refusals,
    with_groups,
)
from msmodels.reading.parts import mask_parts, with_parts
from msmodels.reading.settings import MaskReading

_MASK_WORD = re.compile(r"masks?|labels?|lbl|gt|ground|truth|groundtruth|seg|segmentations?|annotations?")
_IMAGE_WORD = re.compile(r"images?|imgs?|raw|png|jpe?g|tiff?|bmp|ome|nii")

_Tokens = tuple[str | int, ...]
_Key = Callable[[Entry], Hashable]


def list_masked(images: str | Path, masks: str | Path, reading: MaskReading) -> Listing:
    """Each image with its mask. Give two files, two folders, or twice the folder that holds both."""
    images, masks = Path(images), Path(masks)
    pictures, candidates, notes = _both_sides(images, masks)
    pictures = with_parts(pictures, reading)
    candidates = mask_parts(candidates, pictures, reading)
    refused = refusals([*pictures, *candidates])
    if is_one_file(images) and is_one_file(masks) and len(pictures) == len(candidates):
        pairs = dict(zip(pictures, candidates, strict=True))
    else:
        pairs = _pair_readable_first(pictures, candidates, refused)

    # A file that cannot be read is refused with its pair when they are read, or here if it has none.
    paired = {*pairs, *pairs.values()}
    unreadable = [problem for entry, problem in refused.items() if entry not in paired]
    problems = [] if reading.skip_unreadable else unreadable
    notes += [f"Skipped: {problem}" for problem in unreadable]
    problems += [
        f"{mask.title} is the mask of no image: no name in {images} matches it, or several do."
        for mask in candidates
        if mask not in paired and mask not in refused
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
    entries = [
        replace(image, mask=pairs[image].path, mask_part=pairs[image].part) if image in pairs else image
        for image in pictures
        if image in pairs or (reading.missing_masks == "background" and image not in refused)
    ]
    if problems:
        raise ListingError(*problems, entries=entries)
    return with_channel_groups(Listing(with_groups(entries, reading.groups), notes))


def _both_sides(images: Path, masks: Path) -> tuple[list[Entry], list[Entry], list[str]]:
    """The images, the masks, and notes on the files that are neither."""
    sides = []
    problems: list[str] = []
    for side, other in ((images, masks), (masks, images)):
        with collecting(problems):
            sides.append(list_images(side, [other], training=True))
    if problems:
        raise InputError(*dict.fromkeys(problems))
    notes = list(dict.fromkeys(sides[0].notes + sides[1].notes))
    if not images.samefile(masks):
        return sides[0], sides[1], notes
    is_mask = {entry: any(_MASK_WORD.fullmatch(str(t)) for t in _tokens(entry.name)) for entry in sides[0]}
    if len(set(is_mask.values())) == 1:
        raise InputError(
            f"{images} is given for both images and masks, but no name such as a_mask tells which."
        )
    return [e for e in is_mask if not is_mask[e]], [e for e in is_mask if is_mask[e]], notes


def _pair_readable_first(
    images: list[Entry], masks: list[Entry], unreadable: Collection[Entry]
) -> dict[Entry, Entry]:
    """``a.czi`` beside its export ``a.tif`` must not make the name ``a`` ambiguous."""
    sides = [[entry for entry in side if entry not in unreadable] for side in (images, masks)]
    pairs = _pair(*sides) if all(sides) else {}
    taken = set(pairs.values())
    for image, mask in (_pair(images, masks) if unreadable else {}).items():
        if image not in pairs and mask not in taken:
            pairs[image] = mask
    return pairs


def _pair(images: list[Entry], masks: list[Entry]) -> dict[Entry, Entry]:
    """Match names by ever looser keys. Each key pairs only names that are unique on both sides."""
    keys: list[_Key] = [
        lambda entry: entry.name,
        lambda entry: str(PurePosixPath(entry.name).with_suffix("")).casefold(),
        lambda entry: _identity(entry.name),
    ]
    if any(all("/" not in entry.name for entry in side) for side in (images, masks)):
        keys.append(_file_identity)
    pairs: dict[Entry, Entry] = {}
    for key in keys:
        taken = set(pairs.values())
        found = _match(_unique(images, key), _unique(masks, key))
        pairs |= {image: mask for image, mask in found.items() if image not in pairs and mask not in taken}
    # The loosest keys apply only if nothing matched, or they would pair unrelated leftovers: cat1 and dog1.
    return (
        pairs
        or _match(_unique(images, _file_identity), _unique(masks, _file_identity))
        or _pair_without_affixes(images, masks)
        or _pair_by_numbers(images, masks)
    )


def _pair_without_affixes(images: list[Entry], masks: list[Entry]) -> dict[Entry, Entry]:
    """Drop what all names on a side begin and end with: ``21_training`` goes with ``21_manual1``."""
    if len(masks) == 1:
        whole = set(_identity(masks[0].name))
        inside = [image for image in images if set() < set(_identity(image.name)) <= whole]
        return {inside[0]: masks[0]} if len(inside) == 1 else {}
    (image_cores, image_numbers), (mask_cores, mask_numbers) = _cores(images), _cores(masks)
    if (
        image_numbers
        and mask_numbers
        and not (image_numbers <= mask_numbers or mask_numbers <= image_numbers)
    ):
        return {}
    return _match(image_cores, mask_cores)


def _pair_by_numbers(images: list[Entry], masks: list[Entry]) -> dict[Entry, Entry]:
    def numbers(entry: Entry) -> _Tokens:
        return _numbers(_tokens(entry.name))

    return _match(_unique(list(filter(numbers, images)), numbers), _unique(masks, numbers))


def _cores(entries: list[Entry]) -> tuple[dict[Hashable, Entry], set[str | int]]:
    """Entries by the part of their name that varies, and the numbers in the parts that do not."""
    names = [_identity(entry.name) for entry in entries]
    head = _shared_start(names)
    tail = _shared_start([name[len(head) :][::-1] for name in names])
    cores = {
        entry: name[len(head) : len(name) - len(tail)] for entry, name in zip(entries, names, strict=True)
    }
    return _unique(entries, cores.__getitem__), {*_numbers(head), *_numbers(tail)}


def _shared_start(names: list[_Tokens]) -> _Tokens:
    shared = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*names, strict=False))
    return tuple(tokens[0] for tokens in shared)


def _unique(entries: list[Entry], key: _Key) -> dict[Hashable, Entry]:
    return {name: found[0] for name, found in grouped(entries, key).items() if len(found) == 1}


def _match(images: dict[Hashable, Entry], masks: dict[Hashable, Entry]) -> dict[Entry, Entry]:
    return {image: masks[key] for key, image in images.items() if key in masks}


def _tokens(name: str) -> _Tokens:
    """The words and numbers of a path, without its ending: ``t013_GT.tif`` gives t, 13, gt."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(PurePosixPath(name).with_suffix(""))).casefold()
    return tuple(int(token) if token.isdecimal() else token for token in re.findall(r"\d+|[^\W\d_]+", text))


def _identity(name: str) -> _Tokens:
    """The tokens that say which picture a file is about, rather than what kind of file it is."""
    return tuple(
        t for t in _tokens(name) if not (_MASK_WORD.fullmatch(str(t)) or _IMAGE_WORD.fullmatch(str(t)))
    )


def _file_identity(entry: Entry) -> _Tokens:
    return _identity(PurePosixPath(entry.name).name)


def _numbers(tokens: Sequence[str | int]) -> _Tokens:
    return tuple(token for token in tokens if isinstance(token, int))
