"""The part of an image to which prediction is restricted, given by outlines or by a mask."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from msmodels.errors import InputError, naming, some
from msmodels.imaging.picture import Picture
from msmodels.reading.finding.formats import printable
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.name_matching import match_exactly
from msmodels.reading.finding.parts import mask_parts
from msmodels.reading.masks.cache import read_labels
from msmodels.reading.masks.files import RawMask
from msmodels.reading.outlines.drawing import drawn_on
from msmodels.reading.outlines.files import outline_entries
from msmodels.reading.outlines.outline import BACKGROUND, UNLABELLED, Bitmap, Drawing, Outline
from msmodels.reading.pairing import by_time_point, contents_of, pair, time_point
from msmodels.reading.settings import ImageReading


def with_regions(images: Sequence[Entry], source: Path, reading: ImageReading) -> list[Entry]:
    """Each image with its region as its mask. A lone file is for all, and those in a folder pair by name."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    paths = {image.path for image in images}
    contents = contents_of(source, source)
    files = [entry for entry in contents.images if entry.path not in paths]
    is_lone = [entry.path for entry in contents.images] == [source]
    outlines = outline_entries(files if is_lone else contents.others)
    regions = outlines or mask_parts(files, images, reading)
    if not regions:
        raise InputError(f"{source} holds no outlines or masks for --region.")
    if is_lone and len(regions) == 1 and not any(own.key for own in regions[0].label_files):
        pairs = dict.fromkeys(images, regions)
    else:
        pairs = _paired(list(images), by_time_point(outlines, list(images)) if outlines else regions)
    if not pairs:
        raise InputError(f"No name in {source} matches an image's: {some([own.name for own in regions], 3)}.")
    return [
        replace(
            image,
            mask=pairs[image][0].path,
            mask_part=pairs[image][0].part,
            label_files=tuple(replace(file, frame=None) for own in pairs[image] for file in own.label_files),
        )
        if image in pairs
        else image
        for image in images
    ]


def within_entry(picture: Picture, entry: Entry) -> Picture:
    """The picture, restricted to the region that `with_regions` found for its entry."""
    if entry.mask is None:
        raise InputError("No file of --region has this image's name.")
    labels = read_labels(entry)
    drawing = labels if isinstance(labels, Drawing) else _marked(labels)
    if (now := time_point(entry)) is not None and len({each.frame for each in drawing.outlines}) > 1:
        drawing = replace(drawing, outlines=[each for each in drawing.outlines if each.frame in (None, now)])
    with naming(printable(entry.mask)):
        return _restricted(picture, drawing)


def within(picture: Picture, region: Any) -> Picture:
    """The picture, restricted to a file of outlines, a mask file, or an array that is not 0 there."""
    if isinstance(region, str | os.PathLike):
        (entry,) = with_regions([Entry(Path(), "image")], Path(region), ImageReading())
        return within_entry(picture, entry)
    if np.ndim(region) not in (2, 3):
        raise InputError(f"A region is a path or a mask, but this has the shape {np.shape(region)}.")
    return _restricted(picture, _as_drawing(np.asarray(region) != 0))


def _paired(images: list[Entry], regions: list[Entry]) -> dict[Entry, list[Entry]]:
    """A folder may hold regions for other images too, so a loose match counts only if it uses them all."""
    pairs = pair(images, regions)
    if sum(map(len, pairs.values())) < len(regions):
        return {image: [region] for image, region in match_exactly(images, regions).items()}
    if any(len(own) > 1 and not own[0].label_files for own in pairs.values()):
        raise InputError("--region takes one mask for each image, but some have several.")
    return pairs


def _marked(mask: RawMask) -> Drawing:
    inventory = mask.inventory
    inside = [value not in (0, inventory.nodata) for value in inventory.values]
    if inventory.palette and 0 in inventory.colours:
        inside = [colour != 0 for colour in inventory.colours]
    return _as_drawing(np.array(inside).take(mask.positions))


def _as_drawing(inside: np.ndarray) -> Drawing:
    planes = enumerate(inside) if inside.ndim == 3 else [(None, inside)]
    return Drawing(
        [Outline(None, plane=at, bitmap=Bitmap(own).cropped()) for at, own in planes], inside.shape
    )


def _restricted(picture: Picture, drawing: Drawing) -> Picture:
    """Outlines that all lie in one plane, as those drawn on a projection do, count for every plane."""
    if len({outline.plane for outline in drawing.outlines}) == 1:
        drawing = replace(drawing, outlines=[replace(outline, plane=None) for outline in drawing.outlines])
    inside = [int((each.name or "").lower() not in (BACKGROUND, UNLABELLED)) for each in drawing.outlines]
    mask = drawn_on(drawing, inside, picture.pixels.shape[:-1], picture.downsample)
    if not any(mask[tile].any() for tile in mask.tiles()):
        raise InputError("The region is empty.")
    return replace(picture, region=mask.mapped(lambda values: values > 0, bool))
