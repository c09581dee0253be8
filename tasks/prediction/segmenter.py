"""A pixel segmenter, as the commands use it, and the files that it writes for an image."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from msmodels.atomic import replacing
from msmodels.imaging.input_spec import InputSpec
from msmodels.imaging.lengths import UNCALIBRATED
from msmodels.imaging.picture import Picture
from msmodels.reading.listing import Listing
from msmodels.reading.masks.coding import TWO_LEVELS, UNLABELLED, MaskCoding
from msmodels.reading.masks.values import parse_classes
from msmodels.reading.masks.writing import mask_suffix, write_maps, write_mask
from msmodels.reading.outlines.writing import outline_files, write_outlines
from msmodels.reading.settings import ImageReading, MaskReading
from msmodels.stacking.objects import in_one_unit, measure_objects
from msmodels.stacking.overlays import class_colours, overlay, preview_index, visible
from msmodels.stacking.segmentation import Segmentation, shares, uncertainty_of
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.storage import allocate, release
from msmodels.tasks.prediction.model import ImageModel, Prediction, PredictOptions

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested
    from msmodels.tasks.outputs.run_folder import Findings
    from msmodels.tasks.reports.score_basis import ScoreBasis
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.segmenter.segment import Scores
    from msmodels.tasks.stored_images import StoredImages

LONGEST_OVERLAY = 4096
OBJECTS = "objects.csv"

_ENDINGS = {"probabilities": ".tif", "uncertainty": ".tif", "overlays": ".png"}


class SegmenterModel(ImageModel):
    """Writes a mask for each image, and on request its probabilities, uncertainty, overlay and objects."""

    estimator: MSSLSegmenter
    estimator_type = MSSLSegmenter
    kind = "a segmenter"
    extras = (*_ENDINGS, "objects", "outlines")
    needs_masks = True

    def __init__(self, estimator: MSSLSegmenter) -> None:
        super().__init__(with_coding(estimator))

    def input_spec(self, options: PredictOptions) -> InputSpec:
        return self.estimator.input_

    def predict(self, pictures: Sequence[Picture], options: PredictOptions) -> list[Prediction]:
        (picture,) = pictures
        segmentation = self.estimator.segment_conformed(picture, options.shift)
        segmented = SegmentedImage(picture, self.estimator, segmentation)
        row = {"shift": " ".join(f"{shift:g}" for shift in segmentation.shifts)}
        write = partial(segmented.write, extras=options.extras)
        if "objects" not in options.extras:
            return [Prediction(row, write=write)]
        objects, counts = segmented.objects(options.min_pixels)
        return [Prediction(row | counts, {OBJECTS: objects}, write)]

    def image_files(self, name: str, options: PredictOptions) -> list[str]:
        # The mask's format is known only once the image has been read.
        maps = [f"{extra}/{name}{_ENDINGS[extra]}" for extra in options.extras if extra in _ENDINGS]
        outlines = outline_files(name) if "outlines" in options.extras else []
        return [f"masks/{name}.png", f"masks/{name}.tif", *maps, *outlines]

    def table_files(self, options: PredictOptions) -> list[str]:
        return [OBJECTS] if "objects" in options.extras else []

    def finish_table(self, file: str, table: pd.DataFrame) -> pd.DataFrame:
        return in_one_unit(table)

    def ingest_test_set(self, entries: Listing, reading: ImageReading, shift: Any) -> Ingested:
        from msmodels.tasks.ingest import ingest_listed

        coding = coding_of(self.estimator)
        if isinstance(reading, MaskReading) and reading.classes:
            coding = coding.respelled(parse_classes(reading.classes))
        return ingest_listed(entries, reading, "test", coding, self.estimator.input_)

    def score(self, stored: Ref, images: StoredImages, shift: Any) -> Scores:
        from msmodels.stacking.training.pipeline import pixel_batches
        from msmodels.tasks.segmenter.segment import Scores, segment
        from msmodels.tasks.segmenter.training import AS_TASKS

        return Scores(tuple(segment.map(pixel_batches(images, AS_TASKS), stored, shift, None)))

    def findings(self, images: StoredImages, results: Scores, basis: ScoreBasis) -> Findings:
        from msmodels.tasks.reports.segmenter import evaluation_findings

        return evaluation_findings(self.estimator, images, results, basis)


def with_coding(model: MSSLSegmenter) -> MSSLSegmenter:
    """The model with a ``coding_``. One that was trained on arrays gets its labels as mask values."""
    if model.coding_ is not None:
        return model
    labels = model.classes_.astype(int).tolist()
    names = TWO_LEVELS if len(labels) == 2 and labels[0] == 0 else tuple(map(str, labels))
    model = copy.copy(model)
    model.classes_ = np.arange(len(labels))
    model.coding_ = MaskCoding(names, tuple((label,) for label in labels))
    return model


def coding_of(model: MSSLSegmenter) -> MaskCoding:
    coding = with_coding(model).coding_
    assert coding is not None
    return coding


@dataclass(frozen=True)
class SegmentedImage:
    """A conformed picture and its segmentation, by a ``model`` that has a coding."""

    picture: Picture
    model: MSSLSegmenter
    segmentation: Segmentation

    @property
    def coding(self) -> MaskCoding:
        """The model's coding, reduced to the classes that had training pixels, since only those have maps."""
        coding, known = coding_of(self.model), self.model.classes_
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

    def write(self, folder: Path, name: str, extras: Sequence[str]) -> dict[str, str]:
        """Write the mask and the ``extras``, and return the column with the mask's path in ``folder``."""
        coding, picture = self.coding, self.picture
        mask = f"masks/{name}{mask_suffix(coding, self.segmentation.shape, picture.geo_tags)}"
        write_mask(folder / mask, self.numbers, coding, picture)
        paths = {extra: folder / extra / f"{name}{ending}" for extra, ending in _ENDINGS.items()}
        if "probabilities" in extras:
            self._write_maps(paths["probabilities"], shares, len(coding.classes))
        if "uncertainty" in extras:
            self._write_maps(paths["uncertainty"], lambda maps: uncertainty_of(shares(maps))[None], 1)
        if "overlays" in extras:
            with replacing(paths["overlays"]) as temporary:
                Image.fromarray(self.overlay(LONGEST_OVERLAY)).save(temporary, compress_level=3)
        if "outlines" in extras:
            names = {
                number: each for number, each in enumerate(coding.classes) if number != coding.background
            }
            colours = class_colours(len(coding.classes), coding.background).tolist()
            write_outlines(
                folder, name, self.numbers, names, colours=dict(zip(coding.classes, colours, strict=True))
            )
        return {"mask": mask}

    def overlay(self, longest_side: int) -> np.ndarray:
        coding, normalization = self.coding, self.model.model_.normalization
        part = preview_index(self.segmentation.shape, longest_side)
        rgb = visible(self.picture.pixels[part], normalization)
        return overlay(rgb, self.numbers[part], len(coding.classes), coding.background)

    def objects(self, min_pixels: int) -> tuple[pd.DataFrame, dict[str, int]]:
        """The objects of at least that size, outside the background, and how many each class has."""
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

        write_maps(path, rows, self.segmentation.shape, channels, picture)
