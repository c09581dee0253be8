"""The files that ``predict`` writes for one segmented image."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from msmodels.atomic import replacing
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.coding import TWO_LEVELS, UNLABELLED, MaskCoding
from msmodels.reading.masks.writing import mask_suffix, write_maps, write_mask
from msmodels.stacking.objects import UNCALIBRATED, measure_objects
from msmodels.stacking.overlays import glance, overlay, visible
from msmodels.stacking.segmentation import Segmentation, doubt, shares
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.storage import allocate, release

LONGEST_OVERLAY = 4096

_ENDINGS = {"probabilities": ".tif", "uncertainty": ".tif", "overlays": ".png"}


def coded(model: MSSLSegmenter) -> MSSLSegmenter:
    """The model as if trained from files. One trained from arrays keeps its labels as mask values."""
    if model.coding_ is not None:
        return model
    labels = model.classes_.astype(int).tolist()
    names = TWO_LEVELS if len(labels) == 2 and labels[0] == 0 else tuple(map(str, labels))
    model = copy.copy(model)
    model.classes_ = np.arange(len(labels))
    model.coding_ = MaskCoding(names, tuple((label,) for label in labels))
    return model


def coding_of(model: MSSLSegmenter) -> MaskCoding:
    coding = coded(model).coding_
    assert coding is not None
    return coding


def possible_files(name: str, extras: Sequence[str]) -> list[str]:
    """Which ending the mask gets is known only once the image has been read."""
    maps = [f"{extra}/{name}{_ENDINGS[extra]}" for extra in extras if extra in _ENDINGS]
    return [f"masks/{name}.png", f"masks/{name}.tif", *maps]


@dataclass(frozen=True)
class Segmented:
    """A picture, as the model takes it, with what the model made of it."""

    picture: Picture
    model: MSSLSegmenter
    segmentation: Segmentation

    @property
    def coding(self) -> MaskCoding:
        """Of the classes that had training pixels, since only those have a number and a map."""
        coding, known = coding_of(self.model), coded(self.model).classes_
        classes, values = zip(*((coding.classes[k], coding.values[k]) for k in known), strict=True)
        coding = replace(coding, classes=classes, values=values, rest=None)
        if self.picture.nodata is None or coding.ignored or coding.background is not None:
            return coding
        return replace(coding, ignored=(next(value for value in count() if not coding.knows(value)),))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each pixel's class. One without data is unlabelled, or background if masks have no such value."""
        if self.picture.nodata is None:
            return self.segmentation.numbers
        coding, numbers = self.coding, allocate(self.segmentation.shape, np.int16)
        numbers[...] = self.segmentation.numbers
        numbers[self.picture.nodata] = UNLABELLED if coding.ignored else coding.background
        return numbers

    def write(self, folder: Path, name: str, extras: Sequence[str]) -> str:
        """Write the mask and the ``extras``, and return where in ``folder`` the mask is."""
        coding, picture = self.coding, self.picture
        mask = f"masks/{name}{mask_suffix(coding, self.segmentation.shape, picture.geo_tags)}"
        write_mask(folder / mask, self.numbers, coding, picture.spacing, picture.unit, picture.geo_tags)
        paths = {extra: folder / extra / f"{name}{ending}" for extra, ending in _ENDINGS.items()}
        if "probabilities" in extras:
            self._write_maps(paths["probabilities"], shares, len(coding.classes))
        if "uncertainty" in extras:
            self._write_maps(paths["uncertainty"], lambda maps: doubt(shares(maps))[None], 1)
        if "overlays" in extras:
            with replacing(paths["overlays"]) as partial:
                Image.fromarray(self.overlay(LONGEST_OVERLAY)).save(partial, compress_level=3)
        return mask

    def overlay(self, longest_side: int) -> np.ndarray:
        coding, normalization = self.coding, self.model.model_.normalization
        part = glance(self.segmentation.shape, longest_side)
        rgb = visible(self.picture.pixels[part], normalization)
        return overlay(rgb, self.numbers[part], len(coding.classes), coding.background)

    def objects(self, min_pixels: int) -> tuple[pd.DataFrame, dict[str, int]]:
        """The objects of that size in every class but the background, and how many each class has."""
        coding, picture = self.coding, self.picture
        names = {number: name for number, name in enumerate(coding.classes) if number != coding.background}
        calibrated = picture.unit and picture.spacing and math.isfinite(picture.spacing[0])
        objects = measure_objects(
            self.segmentation, names, picture.spacing if calibrated else None, picture.nodata
        )
        objects = objects[objects["pixels"] >= min_pixels]
        objects.insert(3, "unit", picture.unit if calibrated else UNCALIBRATED)
        return objects, {f"n({name})": int((objects["class"] == name).sum()) for name in names.values()}

    def _write_maps(self, path: Path, derive: Callable[[np.ndarray], np.ndarray], channels: int) -> None:
        maps, picture = self.segmentation.maps, self.picture

        def rows(plane: int, channel: int, run: slice) -> np.ndarray:
            release(maps)
            values = derive(maps[:, plane, run])[channel]
            if picture.nodata is not None:
                values[picture.nodata.reshape(maps.shape[1:])[plane, run]] = np.nan
            return values

        write_maps(
            path, rows, self.segmentation.shape, channels, picture.spacing, picture.unit, picture.geo_tags
        )
