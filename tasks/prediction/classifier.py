"""An image classifier, as the commands use it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.maps.evidence import evidence_for
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.limits import check_described_size
from msmodels.imaging.picture import Picture
from msmodels.reading.finding.listing import Listing
from msmodels.reading.labels.spellings import spelled_like
from msmodels.reading.settings import ImageReading
from msmodels.stacking.overlays import visible
from msmodels.tasks.prediction.classifier_overlays import evidence_overlay, overlay_file, overlay_step, save
from msmodels.tasks.prediction.model import ImageModel, Prediction, PredictOptions

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested
    from msmodels.tasks.outputs.run_folder import Findings
    from msmodels.tasks.reports.score_basis import ScoreBasis
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.stored_images import StoredImages


class ClassifierModel(ImageModel):
    """Gives each image a label, the probability of each class, and its novelty."""

    estimator: DissimilarityClassifier
    estimator_type = DissimilarityClassifier
    kind = "a classifier"
    extras = ("map", "overlays", "outlines")
    batched = True

    def with_miss_rate(self, miss_rate: float | None, positive: str | None) -> ImageModel:
        if miss_rate is None and positive is None:
            return self
        by_text = {str(name): name for name in self.estimator.classes_.tolist()}
        named = by_text.get(positive, positive) if positive else None
        return type(self)(self.estimator.with_miss_rate(miss_rate or self.estimator.miss_rate, named))

    def input_spec(self, options: PredictOptions) -> InputSpec:
        return self.estimator.expected_input(options.shift)

    def conform(self, picture: Picture, options: PredictOptions) -> Picture:
        conformed = super().conform(picture, options)
        if self.estimator.input_.labelled == "image":
            check_described_size(conformed.pixels.shape)
        return conformed

    def predict(self, pictures: Sequence[Picture], options: PredictOptions) -> list[Prediction]:
        found = self.estimator.assess_conformed([picture.pixels for picture in pictures], options.shift)
        # A data frame would add a millisecond to each request of `api`.
        columns = found.columns() | {"label": found.labels.astype(str)}
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        rows = [dict(zip(columns, row, strict=True)) for row in values]
        if "overlays" not in options.extras:
            return [Prediction(row) for row in rows]
        return [
            Prediction(row, write=partial(self._write_evidence, picture.pixels, row, options.shift))
            for picture, row in zip(pictures, rows, strict=True)
        ]

    def image_files(self, name: str, options: PredictOptions) -> list[str]:
        return [overlay_file(name)] if "overlays" in options.extras else []

    def _write_evidence(
        self, pixels: np.ndarray, row: Mapping[Any, Any], shift: Any, folder: Path, name: str
    ) -> dict[str, str]:
        step, label = overlay_step(pixels.shape), row["label"]
        caption = f"evidence for {label}, p = {row[f'p({label})']:.2f}{', novel' * bool(row['novel'])}"
        rgb = visible(pixels[::step, ::step], self.estimator.normalization_)
        evidence = evidence_for(self.estimator, pixels, shift, step)
        save(evidence_overlay(rgb, evidence, caption), folder / overlay_file(name))
        return {"overlay": overlay_file(name)}

    def ingest_test_set(self, entries: Listing, reading: ImageReading, shift: Any) -> Ingested:
        from msmodels.tasks.ingest import ingest_listed

        entries = spelled_like(entries, map(str, self.estimator.classes_))
        return ingest_listed(entries, reading, "test", expected=self.estimator.expected_input(shift))

    def score(self, stored: Ref, images: StoredImages, shift: Any) -> list[Ref]:
        from msmodels.tasks.prediction.evaluate import classify_whole

        return classify_whole.map(images.batches(), stored, shift)

    def findings(self, images: StoredImages, results: list[Ref], basis: ScoreBasis) -> Findings:
        from msmodels.tasks.reports.classifier.scores import evaluation_findings

        predictions = pd.concat([part.table() for part in results], ignore_index=True)
        images = replace(images, normalization=self.estimator.normalization_)
        return evaluation_findings(self.estimator, images, predictions, basis)
