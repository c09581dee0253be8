"""The settings of ``train classifier``."""

from typing import ClassVar

from pydantic import Field

from msmodels.dissimilarity.parameters import ClassifierParameters
from msmodels.errors import InputError, naming, some
from msmodels.flows.settings import AbsolutePath, FlowSettings, check_backbone
from msmodels.imaging.classes import check_classes
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading
from msmodels.settings import flags_of
from msmodels.tasks.outputs.output_folder import RUN_FILES


class ClassifierMethod(flags_of(ClassifierParameters)):  # type: ignore[misc]
    """How the classifier is built. The defaults work out from the training images what matters."""


class ClassifierSettings(FlowSettings):
    command: ClassVar = "train classifier"
    positional: ClassVar = ("data",)
    outputs: ClassVar = (
        *RUN_FILES,
        "model.msm",
        "matrices.parquet",
        "weights.parquet",
        "predictions.parquet",
    )

    data: AbsolutePath
    """The training images: a folder for each class, a table of paths and labels, or MNIST's IDX files."""

    test: AbsolutePath | None = None
    """Images to score on, in place of a held-out share."""

    holdout: float = Field(0.25, ge=0, lt=1)
    """The share of the images that is held out for scoring, before the final fit on all."""

    seed: int = Field(0, ge=0)
    """Fixes every random choice."""

    reading: LabelReading = LabelReading()
    method: ClassifierMethod = ClassifierMethod()

    def check(self) -> None:
        super().check()
        check_backbone(self.method.backbone)
        self.check_data()

    def check_data(self) -> None:
        entries = list_labelled(self.data, self.reading)
        if self.test:
            list_labelled(self.test, self.reading)
        labels = [entry.label for entry in entries if entry.label is not None]
        with naming(self.data):
            check_classes(labels)
        classes = sorted(set(labels))
        if classes and self.method.positive not in (None, *classes):
            raise InputError(f"--positive is {self.method.positive}, but the classes are {some(classes)}.")
