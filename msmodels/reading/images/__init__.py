"""Image files as canonical pixels."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.lengths import MICROMETRES, parse_pixel_size
from msmodels.imaging.normalization import BACKDROP
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels, full_scale, is_opaque, mapped, slabs
from msmodels.imaging.value_range import with_bit_depth
from msmodels.reading.formats import naming_file
from msmodels.reading.idx import read_idx
from msmodels.reading.images.decoding import decode
from msmodels.reading.images.nodata import fill, missing_pixels
from msmodels.reading.images.palettes import is_colour_map
from msmodels.reading.images.raster import Pages, Raster
from msmodels.reading.listing import Entry
from msmodels.reading.settings import ImageReading

TURNED = "turned upright by its EXIF orientation"
BLENDED = "transparency blended onto mid-grey"
FROM_CMYK = "converted from CMYK to RGB"
FILLED = "nodata pixels filled from their neighbours"
COLOUR_MAPPED = "read as the colours of a palette that looks like a display LUT (save measurements as grey)"


def read_image(
    path: str | Path,
    reading: ImageReading = ImageReading(),  # noqa: B008
    default_pages: Pages = None,
) -> Picture:
    """A file's picture at full depth, upright, with light as high values and no transparency.

    ``default_pages`` is what a model expects. It applies where neither the file nor ``reading`` says what
    the pages are.
    """
    path = Path(path)
    with naming_file(path):
        return with_overrides(canonical(shown(decode(path, reading.pages, default_pages))), reading)


def read_entry(entry: Entry, reading: ImageReading, default_pages: Pages = None) -> Picture:
    """The picture of a file, or of one row of an IDX file."""
    if entry.index is None:
        return read_image(entry.path, reading, default_pages)
    rows = read_idx(entry.path)
    with naming_file(entry.path):
        return with_overrides(Picture(as_pixels(rows[entry.index])), reading)


def with_overrides(picture: Picture, reading: ImageReading) -> Picture:
    """The picture with the pixel size, channel names and bit depth that ``reading`` gives."""
    if reading.pixel_size:
        picture = _with_pixel_size(picture, reading.pixel_size)
    if names := reading.channel_names:
        if len(names) != (count := picture.pixels.shape[-1]):
            raise InputError(f"--channel-names gives {len(names)} names, but the channels number {count}.")
        picture = replace(picture, channel_names=names)
    return with_bit_depth(picture, reading.bit_depth) if reading.bit_depth else picture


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
        nodata=missing,
        # The tags place the pixels as they are stored.
        geo_tags=() if raster.is_turned else raster.geo_tags,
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


def _with_pixel_size(picture: Picture, text: str) -> Picture:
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
