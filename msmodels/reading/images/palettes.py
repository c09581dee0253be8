"""Whether a palette holds a picture's colours, or is a lookup table (LUT) that only displays measurements."""

import numpy as np

_LUT_ENTRIES = 256
_ROUNDING = 2
_LARGEST_SMOOTH_STEP = 16


def is_tint(palette: np.ndarray) -> bool:
    """Whether a whole, opaque palette runs steadily from black or white through shades of one hue.

    Greys never count: programs that optimise a picture's palette also give ramps of grey, in either order.
    """
    if len(palette) < _LUT_ENTRIES or (palette[:, 3:] < 255).any():
        return False
    colours = palette[:, :3].astype(np.float32)
    distance = np.abs(colours - colours[0])
    starts_plain = colours[0].max() <= _ROUNDING or colours[0].min() >= 255 - _ROUNDING
    if not starts_plain or (np.diff(distance, axis=0) < 0).any() or not _is_smooth(colours):
        return False
    chroma = colours - colours.min(axis=1, keepdims=True)
    strength = chroma.max(axis=1, keepdims=True)
    if strength.max() <= _ROUNDING:
        return False
    hue = chroma[strength.argmax()] / strength.max()
    return bool(np.abs(chroma - strength * hue).max() <= _ROUNDING)


def is_colour_map(palette: np.ndarray) -> bool:
    """Whether a palette is a gradient of colours, such as Fire or viridis, which a picture's rarely is."""
    colours = palette[:, :3].astype(np.float32)
    has_hues = np.ptp(colours, axis=1).max() > _LARGEST_SMOOTH_STEP
    return bool(has_hues and _is_smooth(colours) and len(np.unique(palette, axis=0)) > _LUT_ENTRIES // 2)


def _is_smooth(colours: np.ndarray) -> bool:
    return bool(np.abs(np.diff(colours, axis=0)).max() <= _LARGEST_SMOOTH_STEP)
