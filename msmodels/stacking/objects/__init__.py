"""Objects: telling them apart, numbering them across tiles, and measuring them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from msmodels.imaging.picture import Picture
from msmodels.scale_space.boxes import Box
from msmodels.stacking.geometry import Spacing
from msmodels.stacking.objects.measurements import measurements_of
from msmodels.stacking.objects.splitting import objects_of
from msmodels.stacking.segmentation import Segmentation, shares
from msmodels.stacking.tiling.storage import release


def measure_objects(
    segmentation: Segmentation,
    names: Mapping[int, str],
    spacing: Spacing = None,
    objects: np.ndarray | None = None,
    image: Picture | None = None,
) -> pd.DataFrame:
    """`measure` for a segmentation, with each object's ``class``, and its mean probability as ``confidence``.

    ``names`` holds the classes by number. The numbered ``objects`` are by default their connected regions.
    """
    maps = segmentation.maps
    classes = segmentation.numbers.reshape(maps.shape[1:])

    def confidence(box: Box, inside: np.ndarray) -> np.ndarray:
        own = np.take_along_axis(shares(maps[:, *box][:, inside]), classes[box][inside][None], axis=0)
        release(maps, classes)
        return own[0]

    objects = objects_of(segmentation, list(names)) if objects is None else objects
    means = {"confidence": confidence, "class": lambda box, inside: classes[box][inside]}
    table = measurements_of(objects, image, spacing, means)
    release(classes)
    table.insert(1, "class", table.pop("class").round().map(names).astype(str))
    return table
