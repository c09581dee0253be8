"""Each object as a small image of its own, for a classifier to learn from or to label."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from msmodels.imaging.picture import Picture
from msmodels.stacking.objects.measurements import bounding_boxes
from msmodels.stacking.tiling.storage import release

LARGEST_SIDE = 2048
"""Of a larger object, the crop shows the middle."""

_MARGIN = 0.1  # On each side, as a share of the object's longer side.
_LEAST_SIDE = 16


def crops_of(picture: Picture, objects: pd.DataFrame) -> Iterator[Picture]:
    """A square around each row of a table from `measure`, moved inside the image.

    A volume gives the plane through the object's centre.
    """
    grid, spacing = picture.pixels.shape[-3:-1], picture.spacing and picture.spacing[-2:]
    flat = Picture(picture.pixels, spacing, picture.unit, (), picture.channel_names, picture.full_range)
    planes = objects.filter(["plane"]).round().to_numpy(int).tolist()
    for plane, box in zip(planes, bounding_boxes(objects), strict=True):
        longest = max(span.stop - span.start for span in box[-2:])
        side = min(max(round(longest * (1 + 2 * _MARGIN)), _LEAST_SIDE), LARGEST_SIDE)
        starts = (
            max(0, min((span.start + span.stop - side) // 2, size - side))
            for span, size in zip(box[-2:], grid, strict=True)
        )
        yield replace(flat, pixels=picture.pixels[*plane, *(slice(at, at + side) for at in starts)].copy())
    release(picture.pixels)
