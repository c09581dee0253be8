"""A pixel segmenter, as the commands use it, and the files that it writes for an image."""

from __future__ import annotations

import copy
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
from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.large.lazy import LazyArray, Region
from msmodels.imaging.picture import Picture
from msmodels.reading.finding.listing import Listing
from msmodels.reading.masks.coding import TWO_LEVELS, UNLABELLED, MaskCoding
from msmodels.reading.masks.values import parse_classes
from msmodels.reading.masks.writing import RASTER_SUFFIXES, mask_suffix, raster_suffix, write_maps, write_mask
from msmodels.reading.outlines.writing import outline_files, write_outlines
from msmodels.reading.settings import ImageReading, MaskReading
from msmodels.stacking.objects.measurements import in_one_unit
from msmodels.stacking.objects.splitting import objects_of
from msmodels.stacking.overlays import class_colours, overlay, preview_index, visible
from msmodels.stacking.segmentation import Segmentation, shares, uncertainty_of
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.tiling.storage import by_region, release
from msmodels.tasks.prediction.model import ImageModel, Prediction, PredictOptions
from msmodels.tasks.prediction.object_crops import object_classifier
from msmodels.tasks.prediction.objects import OBJECTS, SUMMARY, FoundObjects, background_of, numbers_file

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested
    from msmodels.tasks.outputs.run_folder import Findings
    from msmodels.tasks.reports.score_basis import ScoreBasis
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.segmenter.segment import Scores
    from msmodels.tasks.stored_images import StoredImages

LONGEST_OVERLAY = 4096

_ENDINGS = {"probabilities": RASTER_SUFFIXES, "uncertainty": RASTER_SUFFIXES, "overlays": (".png",)}


class SegmenterModel(ImageModel):
    """Writes a mask for each image, and on request its probabilities, uncertainty, overlay and objects."""

    estimator: MSSLSegmenter
    estimator_type = MSSLSegmenter
    kind = "a segmenter"
    extras = (*_ENDINGS, "objects", "outlines", "split", "crops", "classify")
    reads_by_region = True
    needs_masks = True

    def __init__(self, estimator: MSSLSegmenter) -> None:
        super().__init__(with_coding(estimator))

    def input_spec(self, options: PredictOptions) -> InputSpec:
        return self.estimator.input_

    def predict(self, pictures: Sequence[Picture], options: PredictOptions) -> list[Prediction]:
        (picture,) = pictures
        segmentation = self.estimator.segment_conformed(picture, options.shift)
        segmented = self.segmented(picture, segmentation)
        row = {"shift": " ".join(f"{shift:g}" for shift in segmentation.shifts)}
        if not self.lists_objects(options):
            return [Prediction(row, write=partial(segmented.write, extras=options.extras))]
        objects = segmented.objects(options)
        if options.classifier:
            objects = objects.classified(object_classifier(options.classifier))
        tables = {OBJECTS: objects.table.copy(), SUMMARY: objects.summary()}
        write = partial(segmented.write, extras=options.extras, objects=objects)
        return [Prediction(row | objects.counts(), tables, write)]

    def segmented(self, picture: Picture, segmentation: Any) -> SegmentedImage:
        return SegmentedImage(picture, self.estimator, segmentation)

    def lists_objects(self, options: PredictOptions) -> bool:
        return not {"objects", "split", "crops", "classify"}.isdisjoint(options.extras)

    def image_files(self, name: str, options: PredictOptions) -> list[str]:
        # The mask's format is known only once the image has been read.
        maps = [f"{extra}/{name}{ending}" for extra in options.extras for ending in _ENDINGS.get(extra, ())]
        outlines = outline_files(name) if "outlines" in options.extras else []
        masks = [f"masks/{name}{suffix}" for suffix in (".png", *RASTER_SUFFIXES)]
        numbered = (
            [numbers_file(name, suffix) for suffix in RASTER_SUFFIXES] if self.lists_objects(options) else []
        )
        return [*masks, *maps, *outlines, *numbered]

    def table_files(self, options: PredictOptions) -> list[str]:
        return [OBJECTS, SUMMARY] if self.lists_objects(options) else []

    def finish_table(self, file: str, table: pd.DataFrame) -> pd.DataFrame:
        return in_one_unit(table)

    def ingest_test_set(self, entries: Listing, reading: ImageReading, shift: Any) -> Ingested:
        from msmodels.tasks.ingest import ingest_listed

        if isinstance(reading, MaskReading) and reading.instances:
            raise InputError("This model was not trained with --instances, so it is scored by its pixels.")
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
        from msmodels.tasks.reports.segmenter.scores import evaluation_findings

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
    def numbers(self) -> Any:
        """Each pixel's class. One without data is unlabelled, or background if masks have no such value."""
        numbers, nodata, coding = by_region(self.segmentation.numbers), self.picture.nodata, self.coding
        if nodata is None:
            return numbers
        absent = np.array(UNLABELLED if coding.ignored else coding.background, np.int16)

        def read(region: Region) -> np.ndarray:
            return np.where(nodata[region], absent, numbers[region])

        return LazyArray(numbers.shape, np.int16, read)

    def write(
        self, folder: Path, name: str, extras: Sequence[str], objects: FoundObjects | None = None
    ) -> dict[str, str]:
        """Write the mask and the ``extras``, and return the columns with paths in ``folder``.

        Overlays and outlines show the ``objects`` if there are any, and else the classes.
        """
        coding, columns = self.coding, {"mask": self.write_mask(folder, name, objects)}
        paths = {extra: folder / extra / f"{name}{raster_suffix(self.picture)}" for extra in _ENDINGS}
        if "probabilities" in extras:
            self._write_maps(paths["probabilities"], shares, len(coding.classes))
        if "uncertainty" in extras:
            self._write_maps(paths["uncertainty"], lambda maps: uncertainty_of(shares(maps))[None], 1)
        if "overlays" in extras:
            with replacing(folder / "overlays" / f"{name}.png") as temporary:
                Image.fromarray(self.overlay(LONGEST_OVERLAY, objects)).save(temporary, compress_level=3)
        if objects:
            return columns | objects.write(folder, name, extras)
        if "outlines" in extras:
            names = {
                number: each for number, each in enumerate(coding.classes) if number != coding.background
            }
            colours = class_colours(len(coding.classes), coding.background).tolist()
            write_outlines(
                folder,
                name,
                self.numbers,
                names,
                scale=(self.picture.downsample,) * 2,
                colours=dict(zip(coding.classes, colours, strict=True)),
            )
        return columns

    def write_mask(self, folder: Path, name: str, objects: FoundObjects | None) -> str:
        mask = f"masks/{name}{mask_suffix(self.coding, self.segmentation.shape, self.picture)}"
        write_mask(folder / mask, self.numbers, self.coding, self.picture)
        return mask

    def overlay(self, longest_side: int, objects: FoundObjects | None = None) -> np.ndarray:
        coding, normalization = self.coding, self.model.model_.normalization
        part = preview_index(self.segmentation.shape, longest_side)
        rgb = visible(self.picture.pixels[part], normalization)
        if self.picture.nodata is not None:
            # Filled pixels are made up, so they are black. Those outside a region are dimmed.
            outside = False if self.picture.region is None else ~self.picture.region[part]
            rgb[self.picture.nodata[part] & np.logical_not(outside)] = 0
            rgb[outside] //= 2
        if objects:
            return objects.overlay(rgb, part)
        return overlay(rgb, self.numbers[part], len(coding.classes), coding.background)

    def objects(self, options: PredictOptions) -> FoundObjects:
        """The objects of every class but the background, measured."""
        background = background_of(self.coding, self.segmentation.numbers)
        names = {number: name for number, name in enumerate(self.coding.classes) if number != background}
        numbers = objects_of(
            self.segmentation,
            list(names),
            split="split" in options.extras,
            min_pixels=options.min_pixels,
            nodata=self.picture.nodata,
            depth_spacing=self.model.model_.geometry.depth_spacing_of(self.picture.spacing),
        )
        return FoundObjects.measured(self.picture, numbers, self.segmentation, names)

    def _write_maps(self, path: Path, derive: Callable[[np.ndarray], np.ndarray], channels: int) -> None:
        maps, picture = self.segmentation.maps, self.picture

        def rows(plane: int, channel: int, run: slice) -> np.ndarray:
            release(maps)
            values = derive(maps[:, plane, run])[channel]
            if picture.nodata is not None:
                values[picture.nodata[(plane, run)[3 - picture.nodata.ndim :]]] = np.nan
            return values

        write_maps(path, rows, self.segmentation.shape, channels, picture)
