"""A segmenter of numbered objects, as the commands use it."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msmodels.imaging.picture import Picture
from msmodels.reading.finding.listing import Listing
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.numbered import OBJECT, object_classes
from msmodels.reading.masks.writing import raster_suffix, write_numbers
from msmodels.reading.settings import ImageReading, MaskReading
from msmodels.stacking.objects.numbering import drop_small
from msmodels.stacking.objects.segmenter import InstanceSegmentation, InstanceSegmenter
from msmodels.stacking.tiling.storage import by_region
from msmodels.tasks.prediction.model import PredictOptions
from msmodels.tasks.prediction.objects import FoundObjects
from msmodels.tasks.prediction.segmenter import SegmentedImage, SegmenterModel, coding_of

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested
    from msmodels.tasks.outputs.run_folder import Findings
    from msmodels.tasks.reports.score_basis import ScoreBasis
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.stored_images import StoredImages


class InstanceModel(SegmenterModel):
    """Always lists the objects, and its masks number them, as its training masks did."""

    estimator: InstanceSegmenter
    estimator_type = InstanceSegmenter

    def __init__(self, estimator: InstanceSegmenter) -> None:
        if estimator.coding_ is None:  # It was trained on arrays.
            estimator = copy.copy(estimator)
            estimator.coding_ = MaskCoding(tuple(object_classes(())), ((0,), (1,)), rest=OBJECT)
        super().__init__(estimator)

    def segmented(self, picture: Picture, segmentation: Any) -> SegmentedImage:
        return NumberedImage(picture, self.estimator, segmentation)

    def lists_objects(self, options: PredictOptions) -> bool:
        return True

    def ingest_test_set(self, entries: Listing, reading: ImageReading, shift: Any) -> Ingested:
        from msmodels.tasks.ingest import ingest_listed

        assert isinstance(reading, MaskReading)
        coding = coding_of(self.estimator)
        if reading.classes:
            coding = coding.respelled(object_classes(reading.classes))
        numbered = reading.model_copy(update={"instances": True})
        return ingest_listed(entries, numbered, "test", coding, self.estimator.input_)

    def score(self, stored: Ref, images: StoredImages, shift: Any) -> Any:
        from msmodels.tasks.segmenter.instances import score_objects

        return score_objects(stored, images, shift)

    def findings(self, images: StoredImages, results: Any, basis: ScoreBasis) -> Findings:
        from msmodels.tasks.reports.segmenter.objects import object_findings

        return object_findings(images, results, basis)


@dataclass(frozen=True)
class NumberedImage(SegmentedImage):
    segmentation: InstanceSegmentation

    def objects(self, options: PredictOptions) -> FoundObjects:
        numbers = self.segmentation.objects
        if options.min_pixels:
            drop_small(numbers, options.min_pixels)
        return FoundObjects.measured(
            self.picture, numbers, self.segmentation, {OBJECT: self.coding.classes[OBJECT]}
        )

    def write_mask(self, folder: Path, name: str, objects: FoundObjects | None) -> str:
        assert objects is not None
        mask = f"masks/{name}{raster_suffix(self.picture)}"
        write_numbers(folder / mask, by_region(objects.numbers), len(objects.table), self.picture)
        return mask
