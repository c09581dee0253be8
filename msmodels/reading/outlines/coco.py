"""COCO's one JSON file for a whole data set."""

from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.batches import grouped
from msmodels.errors import InputError
from msmodels.imaging.limits import check_size
from msmodels.reading.outlines.labelme import SPECIAL_CLASSES
from msmodels.reading.outlines.outline import Bitmap, Drawing, Outline, points_of, smaller_on_top


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


class Coco:
    """``images`` has each image's record by its file name."""

    def __init__(self, content: dict[str, Any]) -> None:
        self.images = {image["file_name"].replace("\\", "/"): image for image in content["images"]}
        if len(self.images) < len(content["images"]):
            raise InputError("The file lists an image's name twice, so its outlines cannot be told apart.")
        self._names = {category["id"]: str(category["name"]) for category in content["categories"]}
        self._annotations = grouped(content["annotations"], lambda annotation: annotation["image_id"])

    def drawing(self, file_name: str) -> Drawing:
        image = self.images[file_name]
        outlines = [self._outline(each) for each in self._annotations.get(image["id"], [])]
        height, width = image.get("height"), image.get("width")
        return Drawing(smaller_on_top(outlines), (int(height), int(width)) if height and width else None)

    def _outline(self, annotation: dict[str, Any]) -> Outline:
        if not (shape := annotation.get("segmentation")):
            raise InputError(
                f"Annotation {annotation.get('id')} has no segmentation. A box does not say which pixels "
                "belong to its object."
            )
        if (name := self._names.get(annotation["category_id"])) is None:
            raise InputError(f"Annotation {annotation.get('id')} is of a category that the file lacks.")
        outline = Outline(SPECIAL_CLASSES.get(name, name), is_crowd=bool(annotation.get("iscrowd")))
        if isinstance(shape, dict):
            return replace(outline, bitmap=Bitmap(_decoded(shape)).cropped())
        return replace(outline, polygons=[[points_of(np.reshape(ring, (-1, 2)))] for ring in shape])


def _decoded(runs: dict[str, Any]) -> np.ndarray:
    from pycocotools import mask

    check_size(runs["size"])
    packed = mask.frPyObjects(runs, *runs["size"]) if isinstance(runs["counts"], list) else runs
    return mask.decode(packed).astype(bool)
