"""The JSON file that LabelMe saves for each image."""

import base64
import math
from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.reading.outlines.outline import (
    BACKGROUND,
    UNLABELLED,
    Bitmap,
    Drawing,
    Outline,
    ellipse,
    points_of,
    rectangle,
    stroke,
)

SPECIAL_CLASSES = {"_background_": BACKGROUND, "__ignore__": UNLABELLED}

_STROKE_WIDTH = 10  # As LabelMe's own export draws lines and points.


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content and "imagePath" in content


def read_labelme(content: dict[str, Any]) -> Drawing:
    """Later shapes cover earlier ones, and those that share a label and a group are one object."""
    objects: dict[tuple[str, Any], int] = {}
    outlines = []
    for shape in content["shapes"]:
        label, group = str(shape["label"]), shape.get("group_id")
        identity = None if group is None else objects.setdefault((label, group), len(objects))
        outlines.append(_shaped(Outline(SPECIAL_CLASSES.get(label, label), identity=identity), shape))
    height, width = content.get("imageHeight"), content.get("imageWidth")
    return Drawing(outlines, (int(height), int(width)) if height and width else None)


def _shaped(outline: Outline, shape: dict[str, Any]) -> Outline:
    points = points_of(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return replace(outline, polygons=[[points]])
        case "rectangle":
            return replace(outline, polygons=[rectangle(*points.min(axis=0), *points.max(axis=0))])
        case "circle":
            (x, y), radius = points[0], math.dist(*points)
            return replace(outline, polygons=[ellipse(x - radius, y - radius, x + radius, y + radius)])
        case "line" | "linestrip" | "point":
            return replace(outline, polygons=stroke(points, _STROKE_WIDTH))
        case "mask":
            import imagecodecs

            pixels = np.atleast_3d(imagecodecs.png_decode(base64.b64decode(shape["mask"])))[..., 0] > 0
            left, top = points.min(axis=0).astype(int).tolist()
            return replace(outline, bitmap=Bitmap(pixels, top, left))
        case kind:
            raise InputError(f"A shape is of the type {kind!r}, which cannot be drawn as a mask.")
