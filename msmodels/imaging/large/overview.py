"""Converting an image that is read by region. A region alone may be blank, so the overview decides how."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.imaging.conforming.channels import Channels
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import check_finite, full_scale


def converted_by_overview(convert: Callable[[Picture], Picture], picture: Picture) -> Picture:
    """``convert`` may drop channels, order them by name, and multiply each by a factor."""
    stored: Any = picture.pixels
    small = convert(replace(picture, pixels=stored.overview, nodata=None))
    channels = np.arange(small.pixels.shape[-1])
    if any(names := picture.channel_names or ()) and any(wanted := small.channel_names or ()):
        positions = Picture(np.arange(len(names))[None, None], channel_names=names)
        channels = Channels(wanted, colour=False).conform(positions)[0, 0]
    sample, reordered = stored.overview[..., channels], not np.array_equal(channels, range(stored.shape[-1]))
    unchanged = sample.dtype == small.pixels.dtype and np.array_equal(sample, small.pixels)
    before, after = _totals(sample), _totals(small.pixels) / full_scale(small.pixels.dtype)
    gains = np.divide(after, before, out=np.full(len(before), 1 / full_scale(sample.dtype)), where=before > 0)

    def converted(values: np.ndarray) -> np.ndarray:
        values = values.take(channels, axis=-1) if reordered else values
        check_finite(values)
        return values if unchanged else np.multiply(values, gains, dtype=np.float32)

    pixels = stored.mapped(converted, sample.dtype if unchanged else np.float32, len(channels))
    pixels.overview = small.pixels
    return replace(small, pixels=pixels, nodata=picture.nodata)


def _totals(pixels: np.ndarray) -> np.ndarray:
    return np.array([np.abs(own, dtype=np.float64).sum() for own in np.moveaxis(pixels, -1, 0)])
