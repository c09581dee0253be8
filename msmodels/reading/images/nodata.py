"""Pixels that a file declares to be missing."""

import numpy as np

from msmodels.imaging.pixels import mapped

_TEXT_PRECISION = 2e-6


def missing_pixels(values: np.ndarray, nodata: float, *, colour: bool) -> np.ndarray | None:
    """Where a channel holds ``nodata`` or NaN, or None if none does.

    A ``colour`` of whole numbers is missing only if all its channels are: pure red has two zeros.
    """

    def is_missing(part: np.ndarray) -> np.ndarray:
        if part.dtype.kind != "f":
            return (part == nodata).all(axis=-1) if colour else (part == nodata).any(axis=-1)
        # The file gives the value as text, often rounded to six digits, as in -3.40282e+38.
        with np.errstate(over="ignore", invalid="ignore"):
            found = np.isclose(part, np.float64(nodata), rtol=_TEXT_PRECISION, atol=0)
        return (found | np.isnan(part)).any(axis=-1)

    missing = mapped(is_missing, values, bool, values.shape[:-1])
    return missing if missing.any() else None
