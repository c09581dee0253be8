"""One image of a container, as a `Raster`."""

import math

from msmodels.reading.finding.channel_names import meaningful
from msmodels.reading.finding.part import Part
from msmodels.reading.images.calibration import calibration
from msmodels.reading.images.raster import Pages, Raster
from msmodels.reading.images.regions import OpenFile


def container_raster(file: OpenFile, part: Part, pages: Pages, default_pages: Pages) -> Raster:
    series = file.series[part.series]
    levels = file.levels(part.series, series.roles(part.position, pages, default_pages), part.position)
    *grid, channels = levels[1].shape
    steps, units = zip(
        *(series.steps.get(axis, (math.nan, None)) for axis in "ZYX"[-len(grid) :]), strict=True
    )
    spacing, unit = calibration(steps, units)
    names = meaningful(series.channel_names, channels)
    return Raster(
        levels.pop(1),
        spacing=spacing,
        unit=unit,
        channel_names=names if any(names) or channels not in (1, 3) else None,
        coarser=levels,
        origin=series.origin,
    )
