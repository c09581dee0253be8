"""Settings for the commands that apply a saved model."""

from typing import ClassVar, Literal

from pydantic import Field

import msmodels
from msmodels.errors import InputError
from msmodels.flows.backbone_settings import BackboneName
from msmodels.flows.reading_settings import DataSettings
from msmodels.flows.settings import AbsolutePath, FlowSettings, Options
from msmodels.reading.listing import list_inputs
from msmodels.reading.settings import ImageReading


class ModelSettings(FlowSettings):
    model: AbsolutePath = Field(description="A model file, or the run folder that holds one.")
    shift: Literal["auto"] | tuple[int, ...] | tuple[float, ...] | None = Field(
        None,
        description="Steps along the model's scales, negative for smaller things: one, several to "
        "try, 0 for none, or 'auto'. By default, what the model was trained with.",
    )
    backbone: BackboneName = Field(
        None,
        description="The folder or hub name of the model's pretrained network, if it is new here.",
    )

    @property
    def model_file(self) -> AbsolutePath:
        return self.model / "model.msm" if self.model.is_dir() else self.model

    def check(self) -> None:
        super().check()
        if not self.model_file.is_file():
            raise InputError(f"{self.model_file} does not exist.")
        if self.backbone:
            msmodels.load(self.model_file, self.backbone)


class Extras(Options):
    """What a segmenter writes beside its masks."""

    probabilities: bool = Field(
        False, description="Write each class's probability to probabilities/NAME.tif."
    )
    uncertainty: bool = Field(False, description="Write uncertainty, from 0 to 1, to uncertainty/NAME.tif.")
    overlays: bool = Field(False, description="Draw each mask over its image, in overlays/NAME.png.")
    objects: bool = Field(False, description="List each connected object in objects.csv, and count them.")


class PredictionSettings(ModelSettings):
    min_pixels: int = Field(1, ge=1, description="With --objects, leave out objects of fewer pixels.")
    extras: Extras = Extras()
    reading: ImageReading = ImageReading()


class PredictSettings(PredictionSettings):
    command: ClassVar = "predict"
    positional: ClassVar = ("model", "inputs")
    outputs: ClassVar = ("predictions.csv",)

    inputs: tuple[AbsolutePath, ...] = Field(min_length=1, description="Image files, or folders of them.")

    def check(self) -> None:
        super().check()
        list_inputs(self.inputs)


class EvaluateSettings(DataSettings, ModelSettings):
    command: ClassVar = "evaluate"
    positional: ClassVar = ("model", "data", "masks")

    def check(self) -> None:
        super().check()
        self.entries()
