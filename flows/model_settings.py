"""Settings for the commands that apply a saved model, and for ``check``, which reads like ``evaluate``."""

from typing import ClassVar

from pydantic import Field

import msmodels
from msmodels.dissimilarity.parameters import Tiling
from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, CommandSettings, FlowSettings, Settle
from msmodels.model_file.archive import model_file
from msmodels.reading.finding.listing import Listing, find_images, list_inputs
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading
from msmodels.settings import BackboneName, Options
from msmodels.stacking.parameters import ShiftFlag
from msmodels.tasks.operations.arrivals import Arrivals, arrivals, content_digests
from msmodels.tasks.operations.score_history import BATCHES, ScoreHistory


class AnyReading(LabelReading, MaskReading):
    """How images are read, with their classes or their masks."""


class DataSettings(CommandSettings):
    data: AbsolutePath
    """The images: a folder or a table of classes, or a folder beside MASKS."""

    masks: AbsolutePath | None = None
    """The folder of masks, for a segmenter."""

    reading: AnyReading = AnyReading()

    def narrowed_reading(self) -> LabelReading | MaskReading:
        """The reading settings for this kind of data. One that is meant for the other kind is refused."""
        kind = LabelReading if self.masks is None else MaskReading
        given = self.reading.model_dump(exclude_defaults=True)
        if foreign := [f"--{name.replace('_', '-')}" for name in given if name not in kind.model_fields]:
            raise InputError(
                f"{', '.join(foreign)} cannot be used {'with' if self.masks else 'without'} MASKS."
            )
        return kind(**given)

    def entries(self) -> Listing:
        reading = self.narrowed_reading()
        if isinstance(reading, LabelReading):
            return list_labelled(self.data, reading)
        return list_masked(self.data, self.masks or self.data, reading)


class CheckSettings(DataSettings):
    command: ClassVar = "check"
    positional: ClassVar = ("data", "masks")


class Misses(Options):
    """How rarely a classifier may miss one class."""

    miss_rate: float | None = Field(None, gt=0, lt=1)
    """The share of a classifier's positive class that may be missed. By default, what it was trained with."""

    positive: str | None = None
    """The class that must rarely be missed. By default, the one that the classifier was trained with."""


class ModelChoices(CommandSettings):
    """The model, and how it decides."""

    model: AbsolutePath
    """A model file, or the run folder that holds one."""

    shift: ShiftFlag | None = None
    """Steps along the model's scales, negative for smaller things: one, several to try, 0 for none, or
    'auto'. By default, what the model was trained with."""

    backbone: BackboneName = None
    """The folder or hub name of the model's pretrained network, if it is new here."""

    misses: Misses = Misses()

    @property
    def model_file(self) -> AbsolutePath:
        return model_file(self.model)

    def check(self) -> None:
        super().check()
        if not self.model_file.is_file():
            raise InputError(f"{self.model_file} does not exist.")
        if self.backbone:
            msmodels.load(self.model_file, self.backbone)


class ModelSettings(ModelChoices, FlowSettings):
    """For a command that applies a model and writes a folder of results."""


class Extras(Options):
    """What is written beside the usual results, and for which part of the images."""

    probabilities: bool = False
    """Write each class's probability to probabilities/NAME.tif."""

    uncertainty: bool = False
    """Write uncertainty, from 0 to 1, to uncertainty/NAME.tif."""

    overlays: bool = False
    """Draw each mask, or the evidence for a classifier's label, over its image, in overlays/NAME.png."""

    objects: bool = False
    """Measure each object in objects.csv, number them in objects/NAME.tif, and count them."""

    split: bool = False
    """As --objects, but separate objects that touch, and leave out specks."""

    crops: bool = False
    """As --objects, and write a picture of each to crops/, to be sorted into folders for a classifier."""

    outlines: bool = False
    """Write the outlines of classes, or with --objects of objects, to outlines/NAME.geojson for QuPath and
    outlines/NAME.zip for Fiji."""

    map: bool = False
    """Classify each tile of large images, and write tiles.csv, areas.csv, masks and overlays."""

    classify: AbsolutePath | None = None
    """As --objects, and label each object with this classifier, which was trained on --crops."""

    region: AbsolutePath | None = None
    """Predict and measure only inside these outlines or masks: one file for all images, or a folder."""


class PredictionChoices(ModelChoices):
    """How new images are read, and what is found for each."""

    min_pixels: int | None = Field(None, ge=1)
    """With --objects, leave out objects of fewer pixels. --split otherwise chooses a size for each image."""

    extras: Extras = Extras()
    tiling: Tiling = Tiling()
    reading: ImageReading = ImageReading()

    def check(self) -> None:
        super().check()
        if self.tiling != Tiling() and not self.extras.map:
            raise InputError("--tile, --overlap and --context need --map.")
        if (region := self.extras.region) and not region.exists():
            raise InputError(f"{region} does not exist.")


class PredictionSettings(PredictionChoices, ModelSettings):
    """For a command that predicts files and writes a folder of results."""


class PredictSettings(PredictionSettings):
    command: ClassVar = "predict"
    positional: ClassVar = ("model", "inputs")
    outputs: ClassVar = ("predictions.csv",)

    inputs: tuple[AbsolutePath, ...] = Field(min_length=1)
    """Image files, or folders of them."""

    def check(self) -> None:
        super().check()
        list_inputs(self.inputs)


class EvaluateSettings(DataSettings, ModelSettings):
    command: ClassVar = "evaluate"
    positional: ClassVar = ("model", "data", "masks")

    def check(self) -> None:
        super().check()
        self.entries()


class ScoreSettings(PredictionSettings):
    command: ClassVar = "score"
    positional: ClassVar = ("model", "inbox")
    outputs: ClassVar = ()

    inbox: AbsolutePath
    """The folder in which images arrive. They are read, and never moved."""

    settle: Settle = 30

    def check(self) -> None:
        super().check()
        if self.reading.join:
            raise InputError(
                "score takes no --join, since it cannot tell when all of an image's files are there."
            )

    @property
    def title(self) -> str:
        return f"{self.inbox.name} → {self.out.name}"

    def history(self) -> ScoreHistory:
        settings = self.model_dump_json(
            include={"reading", "shift", "backbone", "extras", "tiling"},
            exclude={"reading": {"skip_unreadable"}},
        )
        model = content_digests([self.model_file]).get(self.model_file, "")
        return ScoreHistory(self.out, self.inbox, model, settings)

    def news(self, history: ScoreHistory) -> Arrivals:
        """The images that the history lacks."""
        entries = find_images(self.inbox, exclude=[self.out / BATCHES])
        found = arrivals(entries, self.settle)
        return Arrivals(history.unscored(found.ready), found.waiting, entries.notes)

    def idle(self) -> str | None:
        news = self.news(self.history())
        return None if news.ready else f"{self.inbox} has no new images.{news.notice()}"
