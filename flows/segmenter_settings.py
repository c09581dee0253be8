"""The settings of ``train segmenter``."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, BackboneName, FlowSettings, Options, check_backbone
from msmodels.reading.masks.values import parse_classes
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading
from msmodels.tasks.outputs.output_folder import RUN_FILES

Scale = Annotated[float, Field(gt=0, le=256)]


class SegmenterMethod(Options):
    """How the segmenter is built. What is left empty is the method's own choice."""

    method: Literal["extended", "paper"] = "extended"
    """A filter bank with boosted trees, or the published method: pixel colours with boosted stumps."""

    backbone: BackboneName = None

    positive: str | None = None
    """The class whose overlap counts, by name or value. By default the rarer of two, and the mean of more."""

    scales: tuple[Scale, ...] | None = Field(None, min_length=1)
    """The rising σ of the context, in pixels."""

    stages: int | None = Field(None, ge=1)
    """How many classifiers to stack. By default they are added while the out-of-fold overlap rises."""

    trees: int | None = Field(None, ge=1)
    """Trees or stumps in each stage."""

    samples_per_image: int | None = Field(None, ge=1)
    """Training pixels drawn from each image. By default a fixed total is shared out."""

    shift: Literal["auto"] | tuple[int, ...] | tuple[float, ...] | None = None
    """Steps along the scales from training size to test size, negative for smaller things: one, several
    (their maximum), 0 for none, or 'auto' to choose for each image."""

    @field_validator("scales")
    @classmethod
    def _check_rising(cls, scales: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if any(a >= b for a, b in pairwise(scales or ())):
            raise ValueError("they should rise")
        return scales


class SegmenterSettings(FlowSettings):
    command: ClassVar = "train segmenter"
    positional: ClassVar = ("images", "masks")
    outputs: ClassVar = (
        *RUN_FILES,
        "model.msm",
        "predictions.parquet",
        "confusion.parquet",
        "stages.parquet",
    )

    images: AbsolutePath
    """The training images: a folder, or one file."""

    masks: AbsolutePath
    """Their masks, paired by name. Scribbles will do."""

    test: tuple[AbsolutePath, AbsolutePath] | None = None
    """Images and masks to score on, in place of a held-out share."""

    holdout: float = Field(0.25, ge=0, lt=1)
    """The share of the images, or of a lone image's blocks, that is held out before the final fit on all."""

    seed: int = Field(0, ge=0)
    """Fixes every random choice."""

    reading: MaskReading = MaskReading()
    model: SegmenterMethod = SegmenterMethod()

    def check(self) -> None:
        super().check()
        check_backbone(self.model.backbone)
        self.check_data()

    def check_data(self) -> None:
        list_masked(self.images, self.masks, self.reading)
        if self.test:
            list_masked(*self.test, self.reading)
        named, positive = list(parse_classes(self.reading.classes)), self.model.positive
        if named and positive and positive not in named and not positive.isdigit() and positive[0] != "#":
            raise InputError(f"--positive is {positive}, but the classes are {', '.join(named)}.")
