"""The connected objects of a segmentation."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import ndimage

from msmodels.scale_space.boxes import strips, whole
from msmodels.stacking.segmentation import Segmentation, shares
from msmodels.stacking.storage import allocate, release

_AXES = ("plane", "row", "column")
_STRIP_PIXELS = 2**20


def measure_objects(
    segmentation: Segmentation, names: Mapping[int, str], spacing: tuple[float, ...] | None = None
) -> pd.DataFrame:
    """A row for each object of the classes whose numbers ``names`` holds. Pixels that touch at a corner join.

    The columns are ``class``, ``pixels``, ``area`` or ``volume`` in the units of ``spacing``, the centroid in
    pixels, ``confidence`` as the mean probability of the class, and ``on_border``.
    """
    ndim = len(segmentation.shape)
    found = [_objects_of(segmentation, number).assign(name=name) for number, name in names.items()]
    table = pd.concat(found, ignore_index=True).rename(columns={"name": "class"})
    size = "area" if ndim == 2 else "volume"
    table[size] = table["pixels"] * float(math.prod(spacing or ()))
    return table[["class", "pixels", size, *_AXES[-ndim:], "confidence", "on_border"]]


def _objects_of(segmentation: Segmentation, number: int) -> pd.DataFrame:
    maps = segmentation.maps
    ids = allocate(segmentation.shape, np.int32)
    count = ndimage.label(segmentation.numbers == number, np.ones((3,) * ids.ndim), output=ids)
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
