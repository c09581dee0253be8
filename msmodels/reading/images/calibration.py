"""Pixel sizes as files write them, in one unit and one spelling."""

import math
from collections.abc import Sequence

from msmodels.imaging.lengths import MICROMETRES, unit_named

PixelSize = tuple[tuple[float, ...] | None, str | None]
"""The ``spacing`` and ``unit`` of a picture."""
UNCALIBRATED: PixelSize = (None, None)

_PLACEHOLDER_DPI = (1, 72, 96)


def calibration(steps: Sequence[float], units: Sequence[object]) -> PixelSize:
    """The size of a pixel along (depth,) rows and columns, all in the unit of the columns.

    An unknown depth is NaN. Without a unit of length, only the proportions of a volume's voxels are kept.
    """
    known = [0 < step < math.inf for step in steps]
    names = [unit_named(unit) for unit in units]
    if not all(known[-2:]):
        return UNCALIBRATED
    if (unit := names[-1]) and names[-2]:
        return tuple(
            step * (MICROMETRES[name] / MICROMETRES[unit]) if name and is_known else math.nan
            for step, name, is_known in zip(steps, names, known, strict=True)
        ), unit
    has_proportions = len(steps) == 3 and all(known) and not any(names) and len(set(steps)) > 1
    return (tuple(steps), None) if has_proportions else UNCALIBRATED


def density_calibration(across: float, down: float, per: str, axes: int = 2) -> PixelSize:
    """The pixel size in µm, from the pixels ``per`` unit of length."""
    if min(across, down) <= 0 or is_placeholder(across, per):
        return UNCALIBRATED
    steps = (math.nan, MICROMETRES[per] / down, MICROMETRES[per] / across)
    return calibration(steps[-axes:], ["µm"] * axes)


def is_placeholder(density: float, per: str | None) -> bool:
    """Whether programs write this density when they know none: 1, or a screen's, perhaps rounded per cm."""
    if per not in ("inch", "cm"):
        return False
    per_cm = density * MICROMETRES["cm"] / MICROMETRES[per]
    return density == 1 or any(abs(per_cm - dpi / 2.54) < min(1, dpi / 10) for dpi in _PLACEHOLDER_DPI)
