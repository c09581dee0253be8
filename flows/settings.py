"""What the settings of every flow share. Importing them is quick, so that mistakes are caught at once."""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from msmodels.tasks.output_folder import RUN_FILES, OutputFolder


def _absolute(path: Path, info: ValidationInfo) -> Path:
    """Workers run in a folder of their own. Paths in a settings file start from that file's folder."""
    return Path(os.path.abspath((info.context or {}).get("folder", Path()) / path.expanduser()))  # noqa: PTH100


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Options(BaseModel):
    """A group of settings: a card in the Prefect UI, and plain flags on the command line."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class FlowSettings(Options):
    """The one source of a command's flags, its ``--config`` file, its form and its reference page."""

    command: ClassVar[str]
    positional: ClassVar[tuple[str, ...]] = ()
    outputs: ClassVar[tuple[str, ...]] = RUN_FILES

    out: AbsolutePath = Field(description="The folder for the results.")

    @property
    def output(self) -> OutputFolder:
        return OutputFolder(self.out, self.command)

    def check(self) -> None:
        """Raise an `InputError` for whatever can be found wrong without decoding an image."""
        self.output.check(self.outputs)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
