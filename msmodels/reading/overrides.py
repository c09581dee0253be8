"""What the user says of their images, in place of what the files say."""

import math
from dataclasses import replace

import numpy as np

from msmodels.errors import InputError
from msmodels.reading.lengths import parse_pixel_size
from msmodels.reading.picture import MICROMETRES, Picture
from msmodels.reading.pixels import as_pixels, mapped
from msmodels.reading.settings import ImageReading


def described(picture: Picture, reading: ImageReading) -> Picture:
    """The picture with the pixel size, channel names and bit depth that ``reading`` gives."""
    if reading.pixel_size:
        picture = _with_pixel_size(picture, reading.pixel_size)
    if names := reading.channel_names:
        if len(names) != (count := picture.pixels.shape[-1]):
            raise InputError(f"--channel-names gives {len(names)} names, but the channels number {count}.")
        picture = replace(picture, channel_names=names)
    return with_bit_depth(picture, reading.bit_depth) if reading.bit_depth else picture


def with_bit_depth(picture: Picture, bits: int) -> Picture:
    """Counts of so many bits, stretched so that the highest possible one is white."""
    pixels, white = picture.pixels, 2**bits - 1
    if pixels.dtype == np.uint8 or picture.full_range:
        return picture
    if pixels.min() < 0 or pixels.max() > white:
        raise InputError(
            f"The values run from {pixels.min():g} to {pixels.max():g}, which {bits} bits cannot hold. "
            "Check --bit-depth."
        )
    stretched = mapped(lambda part: np.rint(part * (65535 / white)), pixels, np.uint16)
    return replace(picture, pixels=as_pixels(stretched, keep_channels=True), full_range=True, bit_depth=bits)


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
