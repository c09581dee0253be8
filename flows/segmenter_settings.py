"""The settings of ``train segmenter``."""

from typing import ClassVar

from pydantic import Field

from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, FlowSettings, check_backbone
from msmodels.reading.masks.numbered import object_classes
from msmodels.reading.masks.values import parse_classes
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading
from msmodels.settings import flags_of
from msmodels.stacking.parameters import SegmenterParameters
from msmodels.tasks.outputs.output_folder import RUN_FILES


class SegmenterMethod(flags_of(SegmenterParameters)):  # type: ignore[misc]
    """How the segmenter is built. What is left empty is the method's own choice."""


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
        if self.reading.instances:
            object_classes(self.reading.classes)
            if self.model.method == "paper" or self.model.positive:
                raise InputError("--instances takes neither --method paper nor --positive.")
        if self.model.network:
            from msmodels.pretrained.encoder import check_encoder

            check_encoder(self.model.encoder)
        self.check_data()

    def check_data(self) -> None:
        list_masked(self.images, self.masks, self.reading)
        if self.test:
            list_masked(*self.test, self.reading)
        named, positive = list(parse_classes(self.reading.classes)), self.model.positive
        if named and positive and positive not in named and not positive.isdigit() and positive[0] != "#":
            raise InputError(f"--positive is {positive}, but the classes are {', '.join(named)}.")
