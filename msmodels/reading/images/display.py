"""What stored values show, once palettes, inks, transparency and orientation are applied."""

import numpy as np

from msmodels.imaging.nodata.filling import fill
from msmodels.imaging.normalization import BACKDROP
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels, full_scale, is_opaque, mapped, slabs
from msmodels.reading.images.nodata import missing_pixels
from msmodels.reading.images.palettes import is_colour_map
from msmodels.reading.images.raster import Raster

TURNED = "turned upright by its EXIF orientation"
BLENDED = "transparency blended onto mid-grey"
FROM_CMYK = "converted from CMYK to RGB"
FILLED = "nodata pixels filled from their neighbours"
COLOUR_MAPPED = "read as the colours of a palette that looks like a display LUT (save measurements as grey)"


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
