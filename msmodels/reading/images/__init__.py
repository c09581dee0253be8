"""Image files as canonical pixels."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.conforming.own_scale import has_no_fixed_scale
from msmodels.imaging.conforming.value_range import with_bit_depth
from msmodels.imaging.large.lazy import LazyArray, Region, is_lazy
from msmodels.imaging.large.overview import converted_by_overview
from msmodels.imaging.lengths import MICROMETRES, parse_pixel_size
from msmodels.imaging.limits import check_size
from msmodels.imaging.nodata.filling import read_for_filling
from msmodels.imaging.origin import NiftiOrigin
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels
from msmodels.reading.finding.formats import naming_file
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.part import Part
from msmodels.reading.idx import read_idx
from msmodels.reading.images import regions
from msmodels.reading.images.channel_choice import with_channels
from msmodels.reading.images.decoding import open_raster
from msmodels.reading.images.display import shown
from msmodels.reading.images.nodata import missing_pixels
from msmodels.reading.images.raster import Pages, Raster
from msmodels.reading.images.reduction import reduced, reduction_for, sampled
from msmodels.reading.settings import ImageReading
from msmodels.scale_space.boxes import extent, within

Reading = TypeVar("Reading", bound=ImageReading)

RELATIVE = "scaled by its own brightness, as suits MRI (--brightness absolute keeps the values)"


def read_image(
    path: str | Path,
    reading: ImageReading = ImageReading(),  # noqa: B008
    default_pages: Pages = None,
    part: Part | None = None,
) -> Picture:
    """A file's picture at full depth, upright, with light as high values and no transparency.

    ``default_pages`` is what a model expects. It applies where neither the file nor ``reading`` says what
    the pages are. ``part`` picks one of a file's several images.
    """
    return _picture(Path(path), reading, default_pages, part, by_region=False)


def open_image(
    path: str | Path,
    reading: ImageReading = ImageReading(),  # noqa: B008
    default_pages: Pages = None,
    part: Part | None = None,
) -> Picture:
    """`read_image`, but a large image stays in its file, if that can be read by region."""
    return _picture(Path(path), reading, default_pages, part, by_region=True)


def read_entry(entry: Entry, reading: ImageReading, default_pages: Pages = None) -> Picture:
    """The picture of a file, of one of its images, or of one row of an IDX file."""
    if entry.index is None:
        return read_image(entry.path, reading, default_pages, entry.part)
    rows = read_idx(entry.path)
    with naming_file(entry.path):
        picture = _at_resolution(Raster(as_pixels(rows[entry.index])), reading)
        return with_overrides(canonical(loaded(picture)), reading)


def open_entry(entry: Entry, reading: ImageReading, default_pages: Pages = None) -> Picture:
    """`read_entry` as `open_image` does it."""
    if entry.index is None:
        return open_image(entry.path, reading, default_pages, entry.part)
    return read_entry(entry, reading, default_pages)


def open_for(path: str | Path, expected: InputSpec) -> Picture:
    """`open_image` as a model's training images were read."""
    return open_image(path, as_in_training(ImageReading(), expected), expected.pages)


def as_in_training(reading: Reading, expected: InputSpec) -> Reading:
    """``reading`` with the resolution and the channels that a model was trained at, unless it sets others."""
    if not (expected.resolution or expected.chosen_channels):
        return reading
    resolution = expected.resolution
    if resolution and expected.pixel_size and expected.unit and reading.pixel_size != "none":
        resolution = f"{expected.pixel_size:.6g}{expected.unit}"
    remembered = {"resolution": resolution, "channels": expected.chosen_channels}
    return reading.model_copy(
        update={name: getattr(reading, name) or own for name, own in remembered.items()}
    )


def loaded(picture: Picture, region: Region = ()) -> Picture:
    """A picture, or a ``region`` of its grid, in memory."""
    pixels, nodata = picture.pixels, picture.nodata
    if not region:
        check_size(pixels.shape[:-1], pixels.shape[-1])
    nodata = None if nodata is None else nodata[region]
    return replace(picture, pixels=pixels[region], nodata=nodata if np.any(nodata) else None, as_read=None)


def _picture(
    path: Path, reading: ImageReading, default_pages: Pages, part: Part | None, *, by_region: bool
) -> Picture:
    with naming_file(path):
        picture = _at_resolution(open_raster(path, reading.pages, default_pages, part), reading)
        is_scan = isinstance(picture.origin, NiftiOrigin)
        is_large = math.prod(picture.pixels.shape[:-1]) > regions.MOST_PIXELS_READ_WHOLE
        needs_all_values = is_scan or reading.brightness == "relative"
        if by_region and is_large and is_lazy(picture.pixels) and not needs_all_values:
            return with_overrides(_with_original(picture, picture.pixels, reading), reading)
        original = loaded(picture)
        picture = canonical(original)
        own = original.pixels[..., : picture.pixels.shape[-1]]
        picture = with_overrides(_with_original(picture, own, reading), reading)
        by_default = not reading.brightness and is_scan and has_no_fixed_scale(picture.pixels)
        if by_default or reading.brightness == "relative":
            return replace(picture, relative=True, notes=(*picture.notes, RELATIVE))
        return picture


def _with_original(picture: Picture, pixels: np.ndarray, reading: ImageReading) -> Picture:
    names = reading.channel_names or picture.channel_names
    return replace(picture, as_read=replace(picture, pixels=pixels, channel_names=names))


def _at_resolution(raster: Raster, reading: ImageReading) -> Picture:
    full = with_pixel_size(Picture(raster.values, raster.spacing, raster.unit), reading.pixel_size)
    factor, levels = reduction_for(full, reading.resolution), {1: raster.values, **raster.coarser}
    nearest = max(own for own in levels if factor % own == 0)
    level = with_pixel_size(_shown_by_region(replace(raster, values=levels[nearest])), reading.pixel_size)
    level = replace(level, resolution=reading.resolution)
    picture = level if factor == 1 else reduced(level, nearest, factor)
    pixels: Any = picture.pixels
    if is_lazy(pixels) and (coarsest := max(own for own in levels if own <= pixels.step * factor)) > factor:
        coarse, step = replace(raster, values=levels[coarsest]), pixels.step * factor / coarsest
        counts = [math.ceil(side / pixels.step) for side in pixels.shape[-3:-1]]
        pixels.quick_overview = lambda: sampled(_shown_by_region(coarse).pixels, step, counts)
    return picture


def _shown_by_region(raster: Raster) -> Picture:
    """`shown`, but lazy if the values are lazy and many."""
    stored, declared = raster.values, raster.nodata
    *grid, samples = stored.shape
    if not is_lazy(stored) or raster.is_turned or math.prod(grid) <= regions.MOST_PIXELS_READ_WHOLE:
        return shown(replace(raster, values=np.asarray(stored)))
    corner = shown(replace(raster, values=stored[(slice(0, 1),) * len(grid)], nodata=None))

    def pixels(region: Region) -> np.ndarray:
        inner = region[:-1]
        outer = inner if declared is None else read_for_filling(inner, grid)
        return shown(replace(raster, values=stored[outer])).pixels[*within(inner, outer), region[-1]]

    def missing(region: Region) -> np.ndarray:
        found = missing_pixels(stored[region], cast(float, declared), colour=not raster.channel_names)
        return np.zeros(extent(region), bool) if found is None else found

    lazy: dict[str, Any] = {
        "pixels": LazyArray((*grid, corner.pixels.shape[-1]), corner.pixels.dtype, pixels, samples),
        "nodata": None if declared is None else LazyArray(tuple(grid), bool, missing, samples),
    }
    return replace(corner, **lazy)


def with_overrides(picture: Picture, reading: ImageReading) -> Picture:
    """The picture with the channels, their names and the bit depth that ``reading`` gives."""
    if names := reading.channel_names:
        if len(names) != (count := picture.pixels.shape[-1]):
            raise InputError(f"--channel-names gives {len(names)} names, but the channels number {count}.")
        picture = replace(picture, channel_names=names)
    if reading.channels:
        picture = with_channels(picture, reading.channels)
    if not reading.bit_depth:
        return picture
    stretched = partial(with_bit_depth, bits=reading.bit_depth)
    return converted_by_overview(stretched, picture) if is_lazy(picture.pixels) else stretched(picture)


def canonical(picture: Picture) -> Picture:
    """A picture from `shown`, with the fewest channels and the narrowest type that lose nothing."""
    names = picture.channel_names
    pixels = as_pixels(picture.pixels, keep_channels=names is not None)
    if names is None and pixels.shape[-1] not in (1, 3):
        # Colours with further samples that are not opacity, such as near infrared.
        names = ("",) * pixels.shape[-1]
    return replace(picture, pixels=pixels, channel_names=names)


def with_pixel_size(picture: Picture, text: str | None) -> Picture:
    """The picture with the pixel size that the setting gives, if it gives one."""
    if not text:
        return picture
    if text == "none":
        return replace(picture, spacing=picture.spacing if picture.pixels.ndim == 4 else None, unit=None)
    sizes, unit = parse_pixel_size(text)
    sizes = sizes * 2 if len(sizes) == 1 else sizes
    if picture.pixels.ndim == 3:
        if len(sizes) == 3:
            raise InputError("--pixel-size gives three sizes, but the image is flat.")
    elif len(sizes) == 2:
        sizes = (_depth_step(picture, sizes[-1], unit), *sizes)
    return replace(picture, spacing=sizes, unit=unit)


def _depth_step(picture: Picture, width: float, unit: str) -> float:
    """The file's own distance between planes, in ``unit``, beside pixels that are ``width`` wide."""
    if picture.spacing is None:
        return math.nan
    if picture.unit:
        return picture.spacing[0] * MICROMETRES[picture.unit] / MICROMETRES[unit]
    return picture.spacing[0] / picture.spacing[-1] * width
