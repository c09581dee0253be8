"""From files to images: a file may hold several, and an image may lie in several files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msmodels.reading.finding.formats import printable, raise_if_transient, renamed, stem
from msmodels.reading.finding.joins import joined
from msmodels.reading.finding.listing import Entry, Listing, with_unique_names
from msmodels.reading.settings import ImageReading

if TYPE_CHECKING:
    from msmodels.reading.images.raster import Pages
    from msmodels.reading.images.series import Series

_ONE_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|gif|webp|npy)", re.IGNORECASE)


def with_parts(entries: Sequence[Entry], reading: ImageReading, default_pages: Pages = None) -> Listing:
    """An entry for each image. Those of one file share a group, unless they have one. Only headers are read.

    A file that cannot be opened stays as it is, and is refused when it is read.
    """
    sets: dict[Path, list[Series]] = {}
    seen: set[object] = set()
    images = [
        image for entry in entries for image in _images(entry, reading.pages or default_pages, sets, seen)
    ]
    notes = entries.notes if isinstance(entries, Listing) else ()
    return Listing(with_unique_names(joined(images, reading.join)), notes)


def is_plain_picture(path: Path) -> bool:
    """Whether a file's ending is that of a format that holds one image, and refers to no other file."""
    return bool(_ONE_IMAGE.fullmatch(path.name))


def mask_parts(masks: Sequence[Entry], images: Sequence[Entry], reading: ImageReading) -> Listing:
    """`with_parts` for these images' masks. Unless an image is a time point, a mask's pages are depth."""
    has_positions = any(image.part and image.part.position for image in images)
    join = [kind for kind in reading.join if kind == "slices" and len(masks) > len(images)]
    return with_parts(masks, ImageReading(pages=None if has_positions else "depth", join=tuple(join)))


def _images(entry: Entry, pages: Pages, sets: dict[Path, list[Series]], seen: set[object]) -> Iterator[Entry]:
    if entry.index is not None or entry.part or is_plain_picture(entry.path):
        yield entry
        return
    # Listing a folder of ordinary pictures imports no decoder.
    from msmodels.reading.images import regions
    from msmodels.reading.images.decoding import series_in
    from msmodels.reading.images.series import parts_of

    try:
        found = sets.get(entry.path.resolve()) or series_in(entry.path)
        parts = parts_of(entry.path, found, pages)
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        raise_if_transient(error, entry.path)
        parts = {}
    if not parts:
        yield entry
        return
    # Opening one file of a set opens all the others.
    if len(members := {path for series in found for path in series.files}) > 1:
        sets.update(dict.fromkeys(members, found))
    for part, text in parts.items():
        series = found[part.series]
        if len(series.files) > 1:
            if (series.files, part) in seen:
                continue
            seen.add((series.files, part))
        source = min(members) if len(members) > 1 else entry.path.absolute()
        several = len(parts) > 1 or len(found) > 1
        yield replace(
            entry,
            name=renamed(entry.name, _shared_stem(entry, series.files) + text),
            group=entry.group or (printable(source) if several else None),
            part=part if several else None,
            suffix=text,
            is_large=series.pixels > regions.MOST_PIXELS_READ_WHOLE,
        )


def _shared_stem(entry: Entry, files: Sequence[Path]) -> str:
    """``well0`` for ``well0_C0`` and ``well0_C1``."""
    own = stem(entry.name)
    if len(files) < 2:
        return own
    shared = os.path.commonprefix([stem(printable(path.name)) for path in files])  # noqa: RUF071
    return re.sub(r"[\W_]+[^\W_]*$", "", shared) or own
