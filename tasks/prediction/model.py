"""What ``predict``, ``score``, ``evaluate`` and ``api`` need from a model of any kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from msmodels.dissimilarity.parameters import Tiling
from msmodels.errors import InputError, naming
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.picture import Picture
from msmodels.reading.finding.listing import Entry, Listing
from msmodels.reading.images import as_in_training, open_entry, read_entry
from msmodels.reading.region import within_entry
from msmodels.reading.settings import ImageReading

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested
    from msmodels.tasks.outputs.run_folder import Findings
    from msmodels.tasks.reports.score_basis import ScoreBasis
    from msmodels.tasks.runtime.store import Ref
    from msmodels.tasks.stored_images import StoredImages


@dataclass(frozen=True)
class PredictOptions:
    """``extras`` names the optional outputs that the user asked for, such as "overlays"."""

    shift: Any = None
    extras: tuple[str, ...] = ()
    min_pixels: int | None = None
    miss_rate: float | None = None
    positive: str | None = None
    tiling: Tiling = field(default_factory=Tiling)
    classifier: Path | None = None
    region: Path | None = None


@dataclass(frozen=True)
class Prediction:
    """The result for one image.

    Attributes
    ----------
    row
        Its columns in ``predictions.csv``, other than the path and the status.
    tables
        Its rows in other tables, by file name.
    write
        ``write(folder, name)`` writes its own files, and returns any columns that give their paths.
    """

    row: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    write: Callable[[Path, str], Mapping[str, str]] = lambda folder, name: {}


class ImageModel(ABC):
    """Adapts a fitted estimator to the commands.

    ``predict`` must start without Prefect, so the methods for ``evaluate`` import their tasks when called.
    """

    estimator_type: ClassVar[type]
    kind: ClassVar[str]
    """What messages call it, such as "a classifier"."""
    extras: ClassVar[tuple[str, ...]] = ()
    """The optional outputs that it offers."""
    batched: ClassVar[bool] = False
    """Whether `predict` gets many images at once. Otherwise each thread calls it with one."""
    reads_by_region: ClassVar[bool] = False
    """Whether `predict` takes a large image's pixels as a `LazyArray`."""
    needs_masks: ClassVar[bool] = False
    """Whether its test images are labelled by masks."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def with_miss_rate(self, miss_rate: float | None, positive: str | None) -> ImageModel:
        """The model with its decision moved, if either is given."""
        if miss_rate is None and positive is None:
            return self
        raise InputError(f"--miss-rate and --positive are for a classifier, and this model is {self.kind}.")

    @abstractmethod
    def input_spec(self, options: PredictOptions) -> InputSpec:
        """What an image must be like."""

    def read_conformed(self, entry: Entry, reading: ImageReading, options: PredictOptions) -> Picture:
        """An image as `predict` takes it, or an `InputError` that names it and says why it cannot be used."""
        spec = self.input_spec(options)
        read = open_entry if self.reads_by_region else read_entry
        picture = read(entry, as_in_training(reading, spec), spec.pages)
        with naming(entry.title):
            return self.conform(within_entry(picture, entry) if options.region else picture, options)

    def conform(self, picture: Picture, options: PredictOptions) -> Picture:
        """Convert an image for `predict`, or raise an `InputError` that says why it does not suit."""
        return self.input_spec(options).conform(picture)

    @abstractmethod
    def predict(self, pictures: Sequence[Picture], options: PredictOptions) -> list[Prediction]:
        """Predict images that `conform` returned. Nothing is written yet."""

    def image_files(self, name: str, options: PredictOptions) -> list[str]:
        """Every file that `Prediction.write` may write for the image ``name``."""
        return []

    def table_files(self, options: PredictOptions) -> list[str]:
        """The keys of `Prediction.tables`."""
        return []

    def finish_table(self, file: str, table: pd.DataFrame) -> pd.DataFrame:
        """Adjust one of those tables once it has the rows of all the images."""
        return table

    @abstractmethod
    def ingest_test_set(self, entries: Listing, reading: ImageReading, shift: Any) -> Ingested:
        """Read labelled images, with their labels in the model's terms."""

    @abstractmethod
    def score(self, stored: Ref, images: StoredImages, shift: Any) -> Any:
        """Run the tasks that apply the ``stored`` estimator to a test set, and return their results."""

    @abstractmethod
    def findings(self, images: StoredImages, results: Any, basis: ScoreBasis) -> Findings:
        """The metrics and the report for the ``results`` of `score`."""
