"""Settings that override the metadata in image files."""

import math
from dataclasses import replace

from msmodels.errors import InputError
from msmodels.imaging.lengths import MICROMETRES, parse_pixel_size
from msmodels.imaging.picture import Picture
from msmodels.imaging.value_range import with_bit_depth
from msmodels.reading.settings import ImageReading


def with_overrides(picture: Picture, reading: ImageReading) -> Picture:
    """The picture with the pixel size, channel names and bit depth that ``reading`` gives."""
    if reading.pixel_size:
        picture = _with_pixel_size(picture, reading.pixel_size)
    if names := reading.channel_names:
        if len(names) != (count := picture.pixels.shape[-1]):
            raise InputError(f"--channel-names gives {len(names)} names, but the channels number {count}.")
        picture = replace(picture, channel_names=names)
    return with_bit_depth(picture, reading.bit_depth) if reading.bit_depth else picture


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
