"""The settings of ``retrain``: those of training, and how a new model earns its place."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.flows.settings import FlowSettings, Options, Settle
from msmodels.reading.labels import list_labelled
from msmodels.reading.listing import Entry
from msmodels.reading.pairing import list_masked
from msmodels.tasks.shelf import SHELF_FILES


class Promotion(Options):
    """When a new model replaces the one in use."""

    tolerance: float = Field(0.02, ge=0, le=1)
    """How much worse on the holdout it may be, in balanced accuracy or overlap."""

    min_holdout: int = Field(10, ge=0)
    """With fewer held-out images or groups than this, the model in use stays."""


class RetrainSettings(FlowSettings):
    outputs: ClassVar = SHELF_FILES

    holdout: float = Field(0.25, gt=0, lt=1)
    """The share of the images or groups that is held out for good, to compare versions on."""

    settle: Settle = 30
    promotion: Promotion = Promotion()

    def check(self) -> None:
        """Files may still be arriving, so the data are not checked until the flow has seen which are there."""
        FlowSettings.check(self)


class RetrainClassifierSettings(RetrainSettings, ClassifierSettings):
    command: ClassVar = "retrain classifier"

    def sources(self) -> dict[str, tuple[Path, ...]]:
        return {"training": (self.data,)} | ({"test": (self.test,)} if self.test else {})

    def entries(self, role: str) -> list[Entry]:
        (data,) = self.sources()[role]
        return list_labelled(data, self.reading)


class RetrainSegmenterSettings(RetrainSettings, SegmenterSettings):
    command: ClassVar = "retrain segmenter"

    def sources(self) -> dict[str, tuple[Path, ...]]:
        return {"training": (self.images, self.masks)} | ({"test": self.test} if self.test else {})

    def entries(self, role: str) -> list[Entry]:
        images, masks = self.sources()[role]
        return list_masked(images, masks, self.reading)
