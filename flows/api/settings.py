"""The settings of ``api``."""

from typing import ClassVar

from pydantic import Field

from msmodels.errors import InputError
from msmodels.flows.model_settings import PredictionChoices
from msmodels.settings import Count


class ApiSettings(PredictionChoices):
    command: ClassVar = "api"
    positional: ClassVar = ("model",)

    port: int = Field(8000, ge=0, le=65535)
    """The port on 127.0.0.1. With 0, the system chooses a free one."""

    max_megabytes: float = Field(100, gt=0)
    """The largest file that a request may hold."""

    max_pixels: Count = 50_000_000
    """The most pixels that its image may have."""

    max_requests: Count = 64
    """How many requests may be waiting or running at once. More are answered with 503."""

    def check(self) -> None:
        super().check()
        if self.reading.join:
            raise InputError("api takes no --join, since a request holds one file.")
