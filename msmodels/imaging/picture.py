"""An image with what its file, or the user, says about it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from msmodels.imaging.origin import Origin


@dataclass(frozen=True)
class Picture:
    """An image with what is known about it. Estimators take one wherever they take an array.

    The fields that are not listed here are set when a file is read.

    Attributes
    ----------
    pixels : array
        Of shape (rows, columns, channels), or for a volume (planes, rows, columns, channels).
    spacing : tuple of float, optional
        The size of a pixel along each axis.
    unit : str, optional
        The unit of that size, such as "µm" or "mm".
    channel_names : tuple of str, optional
        Set where the channels are named, or are separate measurements rather than colours.
    nodata : boolean array, optional
        Which pixels are missing.
    """

    pixels: np.ndarray
    """`open_image` gives a large image's as a `LazyArray`, as they are stored, and its ``nodata`` too."""
    spacing: tuple[float, ...] | None = None
    """The size of a pixel along each axis."""
    unit: str | None = None
    """A key of `MICROMETRES`. With a spacing and no unit, only the ratios of the sizes are known."""
    notes: tuple[str, ...] = ()
    """What was done to get the pixels."""
    channel_names: tuple[str, ...] | None = None
    """Set where the channels are named, or are separate measurements rather than colours. "" is no name."""
    full_range: bool = False
    """Whether the bit depth is known, so that low values mean a dark image and not a camera of fewer bits."""
    bit_depth: int | None = None
    """The bit depth that the user gave, by which the values have been stretched."""
    nodata: np.ndarray | None = None
    """Which pixels the file declares to be missing. In ``pixels`` they have their neighbours' values."""
    content: tuple[slice, ...] | None = None
    """Set where a border or a corner has no data: the box around all the pixels that have some."""
    region: Any = None
    """Set where only some pixels are to be predicted: an array, or a lazy one, that is true for those."""
    geo_tags: tuple[tuple[Any, ...], ...] = ()
    """A GeoTIFF's position on the map, as the ``extratags`` of `tifffile.imwrite`."""
    origin: Origin | None = None
    """What results need, to be written in the file's own format and in register with it."""
    downsample: int = 1
    """How many of the file's rows and columns each pixel covers."""
    resolution: str | None = None
    """The setting that gave ``downsample``."""
    chosen_channels: tuple[str, ...] = ()
    """The numbers by which the channels were chosen among the file's, if they have no names."""
    relative: bool = False
    """Whether the values have no fixed scale, as in MRI, so that each image is scaled by its own."""
    is_window: bool = False
    """Whether it was cut from a slide around some labels, so that its frame and its median mean nothing."""
    white: int | None = None
    """The file's own value for white, if its values were stretched from fewer bits."""
    as_read: "Picture | None" = None
    """All the file's channels in the file's own type, before any conversion: what is measured."""
