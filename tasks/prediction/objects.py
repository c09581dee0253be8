"""The objects in one segmented image: their table, its summary, and the files that show them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.imaging.lengths import UNCALIBRATED
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import slabs
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.writing import raster_suffix, write_numbers
from msmodels.reading.outlines.writing import write_outlines
from msmodels.stacking.objects import measure_objects
from msmodels.stacking.objects.crops import crops_of
from msmodels.stacking.overlays import class_colours, outlined, preview_index
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.tiling.storage import by_region, release
from msmodels.tasks.prediction.object_crops import classify_crops, write_crop

OBJECTS, SUMMARY = "objects.csv", "summary.csv"

_SAMPLED_SIDE = 512


def numbers_file(name: str, suffix: str) -> str:
    return f"objects/{name}{suffix}"


def background_of(coding: MaskCoding, numbers: np.ndarray) -> int | None:
    """The class that is called background, or else that masks write as 0, or else that covers most pixels."""
    if coding.background is not None:
        return coding.background
    if (zero := next((at for at, values in enumerate(coding.values) if 0 in values), None)) is not None:
        return zero
    counts = np.bincount(numbers[preview_index(numbers.shape, _SAMPLED_SIDE)].ravel())
    release(numbers)
    return int(counts.argmax()) if 2 * counts.max() > counts.sum() else None


@dataclass(frozen=True)
class FoundObjects:
    """``numbers`` is the numbered image, and ``table`` has a row for each number from 1 up.

    ``classes`` are those that hold objects, and ``labels`` those of the classifier, if one was applied.
    """

    picture: Picture
    numbers: np.ndarray
    table: pd.DataFrame
    classes: Sequence[str]
    labels: Sequence[str] = ()

    @classmethod
    def measured(
        cls, picture: Picture, numbers: np.ndarray, segmentation: Segmentation, names: dict[int, str]
    ) -> "FoundObjects":
        """``names`` holds the segmentation's classes that have objects, by number."""
        picture, unit = replace(picture.as_read or picture, nodata=picture.nodata), _unit_of(picture)
        spacing = None if unit == UNCALIBRATED else picture.spacing
        table = measure_objects(segmentation, names, spacing, numbers, picture)
        table.insert(4, "unit", unit)
        return cls(picture, numbers, table, list(names.values()))

    def classified(self, classifier: DissimilarityClassifier) -> "FoundObjects":
        found = classify_crops(classifier, crops_of(self.picture, self.table))
        return replace(self, table=self.table.join(found), labels=list(map(str, classifier.classes_)))

    def counts(self) -> dict[str, int]:
        """The image's columns in ``predictions.csv``."""
        by_class = {f"n({name})": int((self.table["class"] == name).sum()) for name in self.classes}
        return by_class | {
            f"n(label={name})": int((self.table["label"] == name).sum()) for name in self.labels
        }

    def summary(self) -> pd.DataFrame:
        """A row for each class, and for each of its labels, also where there is no such object."""
        table, size = self.table, "area" if "area" in self.table else "volume"
        nodata, covered = self.picture.nodata, self.numbers.size
        if nodata is not None:
            covered -= sum(int(np.count_nonzero(nodata[slab])) for slab in slabs(nodata))

        def row(own: pd.DataFrame) -> dict[str, Any]:
            return {
                "count": len(own),
                "on_border": own["on_border"].sum(),
                "pixels": own["pixels"].sum(),
                "share": own["pixels"].sum() / max(covered, 1),
                size: own[size].sum(),
                f"mean_{size}": own[size].mean(),
                f"median_{size}": own[size].median(),
                "unit": _unit_of(self.picture),
            }

        rows = []
        for name in self.classes:
            own = table[table["class"] == name]
            groups = [({"label": label}, own[own["label"] == label]) for label in self.labels] or [({}, own)]
            rows += [{"class": name} | label | row(group) for label, group in groups]
        return pd.DataFrame(rows)

    def overlay(self, rgb: np.ndarray, index: tuple[int | slice, ...]) -> np.ndarray:
        """Each object outlined in the colour of its label or class, over that part of the image."""
        kinds, colours = self._kinds()
        by_number = [(0, 0, 0), *(colours[kind] for kind in kinds)]
        return outlined(rgb, self.numbers[index], np.array(by_number, np.uint8))

    def write(self, folder: Path, name: str, extras: Sequence[str]) -> dict[str, str]:
        """Write the numbered image and the ``extras``, and return the column with its path in ``folder``."""
        file = numbers_file(name, raster_suffix(self.picture))
        write_numbers(folder / file, by_region(self.numbers), len(self.table), self.picture)
        if "outlines" in extras:
            (kinds, colours), scale = self._kinds(), (self.picture.downsample,) * 2
            names = dict(enumerate(kinds, 1))
            write_outlines(folder, name, self.numbers, names, objects=True, scale=scale, colours=colours)
        if "crops" in extras:
            for number, crop in enumerate(crops_of(self.picture, self.table), 1):
                write_crop(crop, folder / "crops" / f"{name}_{number}")
        return {"objects": file}

    def _kinds(self) -> tuple[list[str], dict[str, list[int]]]:
        """Each object's label, or else its class, and the colour of each."""
        names = list(dict.fromkeys([*self.labels, *self.classes]))
        kinds = self.table["label"].fillna(self.table["class"]) if self.labels else self.table["class"]
        return kinds.tolist(), dict(zip(names, class_colours(len(names)).tolist(), strict=True))


def _unit_of(picture: Picture) -> str:
    """The unit of length, if the size of a pixel is known along every axis."""
    return (
        picture.unit
        if picture.unit and picture.spacing and math.isfinite(picture.spacing[0])
        else UNCALIBRATED
    )
