"""Settings for commands that take either images with classes, or images with masks."""

from typing import ClassVar

from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, CommandSettings
from msmodels.reading.labels import list_labelled
from msmodels.reading.listing import Listing
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import LabelReading, MaskReading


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
