"""The connected objects of a segmentation."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import ndimage

from msmodels.imaging.lengths import MICROMETRES, UNCALIBRATED
from msmodels.scale_space.boxes import strips, whole
from msmodels.stacking.segmentation import Segmentation, shares
from msmodels.stacking.storage import allocate, release

_AXES = ("plane", "row", "column")
_STRIP_PIXELS = 2**20


def measure_objects(
    segmentation: Segmentation,
    names: Mapping[int, str],
    spacing: tuple[float, ...] | None = None,
    nodata: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each object of the classes whose numbers ``names`` holds. Pixels that touch at a corner join.

    The columns are ``class``, ``pixels``, ``area`` or ``volume`` in the units of ``spacing``, the centroid in
    pixels, ``confidence`` as the mean probability of the class, and ``on_border``.
    The pixels that ``nodata`` marks belong to no object.
    """
    ndim = len(segmentation.shape)
    found = [_objects_of(segmentation, number, nodata).assign(name=name) for number, name in names.items()]
    table = pd.concat(found, ignore_index=True).rename(columns={"name": "class"})
    size = "area" if ndim == 2 else "volume"
    table[size] = table["pixels"] * float(math.prod(spacing or ()))
    return table[["class", "pixels", size, *_AXES[-ndim:], "confidence", "on_border"]]


def in_one_unit(objects: pd.DataFrame) -> pd.DataFrame:
    """Objects with a ``unit`` each, converted to micrometres if those differ.

    Beside calibrated objects, an uncalibrated one has only its ``pixels``.
    """
    units = set(objects["unit"]) - {UNCALIBRATED}
    if not units:
        return objects
    unit = units.pop() if len(units) == 1 else "µm"
    size, power = ("area", 2) if "area" in objects else ("volume", 3)
    factors = (objects["unit"].map(MICROMETRES) / MICROMETRES[unit]) ** power
    converted = objects.assign(**{size: objects[size] * factors, "unit": unit})
    return converted.assign(unit=converted["unit"].where(factors.notna()))


def _objects_of(segmentation: Segmentation, number: int, nodata: np.ndarray | None) -> pd.DataFrame:
    maps, members = segmentation.maps, segmentation.numbers == number
    if nodata is not None:
        members[nodata] = False
    ids = allocate(segmentation.shape, np.int32)
    count = ndimage.label(members, np.ones((3,) * ids.ndim), output=ids)
    del members
    faces = [np.moveaxis(ids, axis, 0)[end].ravel() for axis in range(ids.ndim) for end in (0, -1)]

    ids, sums = ids.reshape(maps.shape[1:]), np.zeros((5, count + 1))
    for strip in strips(whole(ids.shape), _STRIP_PIXELS):
        inside = ids[strip] > 0
        places = [place + side.start for place, side in zip(np.nonzero(inside), strip, strict=True)]
        probability = shares(maps[:, *strip][:, inside])[number]
        for total, values in zip(sums, (1, *places, probability), strict=True):
            np.add.at(total, ids[strip][inside], np.asarray(values, float))
        release(ids, maps)
    pixels, *totals = sums[:, 1:]
    means = {name: total / pixels for name, total in zip((*_AXES, "confidence"), totals, strict=True)}
    on_border = np.isin(np.arange(1, count + 1), np.concatenate(faces))
    return pd.DataFrame({"pixels": pixels.astype(int), **means, "on_border": on_border})
