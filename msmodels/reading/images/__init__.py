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
from msmodels.imaging.nodata.filling import fill, read_for_filling
from msmodels.imaging.normalization import BACKDROP
from msmodels.imaging.origin import NiftiOrigin
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels, full_scale, is_opaque, mapped, slabs
from msmodels.reading.finding.formats import naming_file
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.part import Part
from msmodels.reading.idx import read_idx
from msmodels.reading.images import regions
from msmodels.reading.images.channel_choice import with_channels
from msmodels.reading.images.decoding import open_raster
from msmodels.reading.images.nodata import missing_pixels
from msmodels.reading.images.palettes import is_colour_map
from msmodels.reading.images.raster import Pages, Raster
from msmodels.reading.images.reduction import reduced, reduction_for, sampled
from msmodels.reading.settings import ImageReading
from msmodels.scale_space.boxes import extent, within

Reading = TypeVar("Reading", bound=ImageReading)

RELATIVE = "scaled by its own brightness, as suits MRI (--brightness absolute keeps the values)"
TURNED = "turned upright by its EXIF orientation"
BLENDED = "transparency blended onto mid-grey"
FROM_CMYK = "converted from CMYK to RGB"
FILLED = "nodata pixels filled from their neighbours"
COLOUR_MAPPED = "read as the colours of a palette that looks like a display LUT (save measurements as grey)"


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


def shown(raster: Raster) -> Picture:
    """What the stored values show. Its type and channels do not depend on those values."""
    values, spacing = raster.upright()
    notes = [TURNED] if raster.is_turned else []
    alpha, names = raster.alpha, raster.channel_names
    missing = None if raster.nodata is None else missing_pixels(values, raster.nodata, colour=not names)
    if missing is not None:
        fill(values, missing)
        notes.append(FILLED)

    white = None
    if raster.palette is not None and not raster.is_lut:
        notes += [COLOUR_MAPPED] if is_colour_map(raster.palette) else []
        # A grey or opaque palette is narrowed first, which is far cheaper than narrowing the image.
        palette = as_pixels(raster.palette[None])[0]
        values = _coloured(values, palette)
        alpha = "straight" if palette.shape[1] == 4 else None
    elif white := raster.white:
        values = _widened(values, white)

    opacity = None
    if alpha:
        values, opacity = values[..., :-1], values[..., -1:]
    if raster.ink:
        values = _as_light(values, cmyk=raster.ink == "cmyk")
        notes += [FROM_CMYK] if raster.ink == "cmyk" else []
    if opacity is not None and not is_opaque(opacity):
        values = _blended(values, opacity, premultiplied=alpha == "premultiplied")
        notes.append(BLENDED)
    return Picture(
        values,
        spacing,
        raster.unit,
        tuple(notes),
        channel_names=names,
        full_range=bool(white),
        white=white,
        nodata=missing,
        # The tags place the pixels as they are stored.
        geo_tags=() if raster.is_turned else raster.geo_tags,
        origin=raster.origin,
    )


def _coloured(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Each index replaced by its colour."""

    def colours(part: np.ndarray) -> np.ndarray:
        return palette.take(part, axis=0).reshape(*part.shape[:-1], -1)

    return mapped(colours, indices, np.uint8, (*indices.shape[:-1], indices.shape[-1] * palette.shape[1]))


def _widened(values: np.ndarray, white: int) -> np.ndarray:
    """Values of a few bits, stretched so that their white is their type's."""
    scale = full_scale(values.dtype)
    return mapped(lambda part: np.rint(np.minimum(part / white, 1) * scale), values, values.dtype)


def _as_light(ink: np.ndarray, *, cmyk: bool) -> np.ndarray:
    white = full_scale(ink.dtype)

    def light(part: np.ndarray) -> np.ndarray:
        clear = white - part.astype(np.float32)
        return _like(ink, clear[..., :3] * clear[..., 3:4] / white if cmyk else clear)

    return mapped(light, ink, ink.dtype, (*ink.shape[:-1], 3 if cmyk else ink.shape[-1]))


def _blended(colour: np.ndarray, opacity: np.ndarray, *, premultiplied: bool) -> np.ndarray:
    white = np.float32(full_scale(colour.dtype))
    blended = np.empty(colour.shape, colour.dtype)
    for slab in slabs(colour):
        cover = opacity[slab] / white
        shown = colour[slab] if premultiplied else colour[slab] * cover
        blended[slab] = _like(colour, shown + BACKDROP * white * (1 - cover))
    return blended


def _like(stored: np.ndarray, values: np.ndarray) -> np.ndarray:
    """``values`` rounded into the range of an integer image."""
    return np.rint(values).clip(0, full_scale(stored.dtype)) if stored.dtype.kind == "u" else values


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
