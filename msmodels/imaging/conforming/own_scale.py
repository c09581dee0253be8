"""Images whose values have no fixed scale, as in MRI, where it differs from scan to scan."""

from dataclasses import replace

import numpy as np

from msmodels.imaging.normalization import thinned
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import mapped

_BRIGHT = 0.99
_BRIGHTEST = 2
_UNDERSHOOT = 0.1


def has_no_fixed_scale(scan: np.ndarray) -> bool:
    """Whether a medical scan looks like MRI. CT and standardised scans have values far below zero."""
    sample = thinned(scan)
    return bool(float(sample.min()) >= -_UNDERSHOOT * float(sample.max()))


def on_own_scale(picture: Picture) -> Picture:
    """Each channel divided by the 99th percentile of its positive values. A second call changes nothing."""
    pixels = picture.pixels
    positive = (channel[channel > 0] for channel in np.moveaxis(thinned(pixels), -1, 0))
    levels = np.array(
        [np.quantile(own, _BRIGHT, method="lower") if own.size else 1 for own in positive], "f4"
    )
    scaled = mapped(lambda part: np.minimum(part / levels, _BRIGHTEST), pixels, np.float32)
    return replace(picture, pixels=scaled, full_range=True, bit_depth=None, relative=True)
