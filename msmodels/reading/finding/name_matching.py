"""Which names are about the same picture."""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from msmodels.batches import grouped
from msmodels.reading.finding.formats import stem
from msmodels.reading.finding.listing import Entry

_MASK_WORD = re.compile(r"masks?|labels?|lbl|gt|ground|truth|groundtruth|seg|segmentations?|annotations?")
_IMAGE_WORD = re.compile(r"images?|imgs?|raw|png|jpe?g|tiff?|bmp|ome|nii")
_SEPARATORS = re.compile(r"([-_. /]+)")

_Tokens = tuple[str | int, ...]
_Key = Callable[[Entry], Hashable]


def has_mask_word(entry: Entry) -> bool:
    return any(_MASK_WORD.fullmatch(str(token)) for token in _tokens(entry.name))


def match_exactly(images: list[Entry], masks: list[Entry]) -> dict[Entry, Entry]:
    """The pairs whose names differ only in endings, words such as "mask", or folders that one side lacks."""
    is_flat = any(all("/" not in entry.name for entry in side) for side in (images, masks))
    key = _file_identity if is_flat else lambda entry: _identity(entry.name)
    return _match(_unique(images, key), _unique(masks, key))


def match_several(images: list[Entry], masks: list[Entry]) -> dict[Entry, tuple[Entry, str]]:
    """For each mask whose path holds the name of one image, that image and what else the path says.

    ``pore/a.png``, ``a/pore.png`` and ``a_pore_mask.png`` all give ``a.tif`` and "pore".
    """
    by_name: dict[Hashable, Entry] = {}
    for key in (lambda entry: stem(entry.name).casefold(), lambda entry: _without_ending(entry).casefold()):
        by_name |= _unique(images, key)
    found = {}
    for mask in masks:
        # Words lie at the even positions, and what separates them at the odd ones.
        parts = _SEPARATORS.split(_without_ending(mask))
        spans = [
            (len(name), start, end, by_name[name])
            for start in range(0, len(parts), 2)
            for end in range(start + 1, len(parts) + 1, 2)
            if (name := "".join(parts[start:end]).casefold()) in by_name
        ]
        if spans:
            _, start, end, image = max(spans, key=lambda span: span[:2])
            rest = "/".join("".join(side) for side in (parts[:start], parts[end:]))
            words = ["/" if _MASK_WORD.fullmatch(own.lower()) else own for own in _SEPARATORS.split(rest)]
            phrases = (phrase.strip("-_. ") for phrase in "".join(words).split("/"))
            own_name = stem(image.name).casefold()
            found[mask] = image, " ".join(each for each in phrases if each and each.casefold() != own_name)
    return found


def _without_ending(entry: Entry) -> str:
    return str(PurePosixPath(entry.name).with_name(stem(entry.name)))


def match_names(images: list[Entry], masks: list[Entry]) -> dict[Entry, Entry]:
    """Match names by ever looser keys. Each key pairs only names that are unique on both sides."""
    keys: list[_Key] = [
        lambda entry: entry.name,
        lambda entry: str(PurePosixPath(entry.name).with_suffix("")).casefold(),
        lambda entry: _identity(entry.name),
    ]
    if any(all("/" not in entry.name for entry in side) for side in (images, masks)):
        keys.append(_file_identity)
    elif images and masks:
        # One side may begin with more folders: test/crack/000 goes with crack/000_mask.
        depth = min(entry.name.count("/") for entry in (*images, *masks)) + 1
        keys.append(lambda entry: _identity("/".join(entry.name.split("/")[-depth:])))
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
