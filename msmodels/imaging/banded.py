"""A flat image that is read a band of rows at a time, so that it need not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from msmodels.imaging.input_spec import InputSpec
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import full_scale

OVERVIEW_SIDE = 2500


class Band(NamedTuple):
    """Some whole rows of an image, and which of their pixels are missing."""

    pixels: np.ndarray
    nodata: np.ndarray | None


@dataclass(frozen=True, kw_only=True)
class BandedPicture(Picture):
    """``pixels`` and ``nodata`` are an overview: every ``step``-th row and column. ``band`` reads any rows.

    Other fields describe the whole image. Until it is `conformed`, the values of a band are as the file has
    them, and so are those of the overview in ``stored``.
    """

    shape: tuple[int, int]
    step: int
    band: Callable[[slice], Band]
    stored: np.ndarray

    @classmethod
    def around(cls, overview: Picture, **own: Any) -> "BandedPicture":
        return cls(**{field.name: getattr(overview, field.name) for field in fields(Picture)}, **own)

    @classmethod
    def of(cls, picture: Picture) -> "BandedPicture":
        """A flat picture that is in memory."""
        pixels, nodata = picture.pixels, picture.nodata
        return cls.around(
            picture,
            shape=pixels.shape[:2],
            step=1,
            band=lambda rows: Band(pixels[rows], None if nodata is None else nodata[rows]),
            stored=pixels,
        )


def conformed(image: Any, spec: InputSpec) -> BandedPicture:
    """An array or a picture with a model's channels and range of values, at its own size and pixel size.

    A band alone may be blank, so the overview decides how all the bands are converted.
    """
    whole = replace(spec, labelled="pixels").conform(image)
    if not isinstance(image, BandedPicture):
        return BandedPicture.of(whole)
    channels = np.arange(whole.pixels.shape[-1])
    if any(spec.channels.names) and any(names := image.channel_names or ()):
        positions = np.arange(len(names))[None, None]
        channels = spec.channels.conform(Picture(positions, channel_names=names))[0, 0]
    stored = image.stored[..., channels]
    # Every conversion of values multiplies them all by one factor.
    before, after = (max(float(own.max()), -float(own.min())) for own in (stored, whole.pixels))
    gain = after / before / full_scale(whole.pixels.dtype) if before else 1 / full_scale(stored.dtype)
    unchanged = stored.dtype == whole.pixels.dtype and before == after

    def band(rows: slice) -> Band:
        pixels, nodata = image.band(rows)
        if not np.array_equal(channels, range(pixels.shape[-1])):
            pixels = pixels.take(channels, axis=-1)
        return Band(pixels if unchanged else np.multiply(pixels, gain, dtype=np.float32), nodata)

    return BandedPicture.around(whole, shape=image.shape, step=image.step, band=band, stored=whole.pixels)
