"""The settings of ``retrain``: those of training, and when a new model replaces the one in use."""

import hashlib
import time
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.flows.settings import FlowSettings, Settle
from msmodels.progress import showing_progress
from msmodels.reading.finding.listing import Listing
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading
from msmodels.settings import Options
from msmodels.tasks.operations.arrivals import Arrivals, labelled_arrivals
from msmodels.tasks.operations.model_registry import REGISTRY_FILES, ModelRegistry

_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class SettledFiles:
    """The files that have finished arriving, by role. ``stamp`` changes with them and with the settings."""

    entries: dict[str, Listing]
    stamp: str
    notice: str

    @property
    def is_usable(self) -> bool:
        return all(self.entries.values())


class Promotion(Options):
    """When a new model replaces the one in use."""

    tolerance: float = Field(0.02, ge=0, le=1)
    """How much worse on the holdout it may be, in balanced accuracy or IoU."""

    min_holdout: int = Field(10, ge=0)
    """With fewer held-out images or groups than this, the model in use stays."""


class RetrainSettings(FlowSettings):
    holdout: float = Field(0.25, gt=0, lt=1)
    """The share of the images or groups that is held out permanently, to compare versions on."""

    settle: Settle = 30
    promotion: Promotion = Promotion()
    reading: ImageReading

    @abstractmethod
    def sources(self) -> dict[str, tuple[Path, ...]]:
        """Where the "training" data lie, and any "test" data."""

    @abstractmethod
    def entries(self, role: str) -> Listing: ...

    @property
    def registry(self) -> ModelRegistry:
        return ModelRegistry(self.out, self.command)

    def check_data(self) -> None:
        """Files may still be arriving, so they are left for `settled` to check."""

    def settled(self) -> SettledFiles:
        listed = cache(self.entries)
        found = {
            role: labelled_arrivals(partial(listed, role), paths, self.settle)
            for role, paths in self.sources().items()
        }
        settings = self.model_dump_json(exclude={"dask", "out", "settle"})
        state = settings, [each.ready for each in found.values()]
        return SettledFiles(
            {
                role: Listing(list(each.ready), listed(role).notes if each.ready else ())
                for role, each in found.items()
            },
            hashlib.sha256(ascii(state).encode()).hexdigest(),
            Arrivals({}, sum(each.waiting for each in found.values())).notice(),
        )

    def idle(self) -> str | None:
        """Files are usually copied just before the first run, so that one waits for them."""
        self.registry.repair()
        settled = self.settled()
        if settled.notice and self.settle <= _LONGEST_WAIT_SECONDS and not self.registry.history():
            with showing_progress(f"Waiting {self.settle:g} s, in case files are still being copied"):
                time.sleep(self.settle)
            settled = self.settled()
        if not settled.is_usable:
            advice = f" A file counts once it has been left alone for {self.settle:g} s, which --settle sets."
            return f"There is nothing to train on yet.{settled.notice}{advice * bool(settled.notice)}"
        if self.registry.has_seen(settled.stamp):
            return f"The data have not changed since the last retraining.{settled.notice}"
        return None


class RetrainClassifierSettings(RetrainSettings, ClassifierSettings):
    command: ClassVar = "retrain classifier"
    outputs: ClassVar[Any] = REGISTRY_FILES

    reading: LabelReading = LabelReading()

    def sources(self) -> dict[str, tuple[Path, ...]]:
        return {"training": (self.data,)} | ({"test": (self.test,)} if self.test else {})

    def entries(self, role: str) -> Listing:
        (data,) = self.sources()[role]
        return list_labelled(data, self.reading)


class RetrainSegmenterSettings(RetrainSettings, SegmenterSettings):
    command: ClassVar = "retrain segmenter"
    outputs: ClassVar[Any] = REGISTRY_FILES

    reading: MaskReading = MaskReading()

    def sources(self) -> dict[str, tuple[Path, ...]]:
        return {"training": (self.images, self.masks)} | ({"test": self.test} if self.test else {})

    def entries(self, role: str) -> Listing:
        images, masks = self.sources()[role]
        return list_masked(images, masks, self.reading)
