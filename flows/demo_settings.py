"""The settings of ``demo``."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from msmodels.flows.settings import AbsolutePath, FlowSettings


class DemoSettings(FlowSettings):
    command: ClassVar = "demo"
    outputs: ClassVar = ()

    out: AbsolutePath = Field(Path("msmodels-demo"), validate_default=True)
    """The folder for the pictures and both runs."""
