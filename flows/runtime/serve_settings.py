"""The settings of ``msmodels serve``, and its file of schedules."""

import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from msmodels.errors import InputError
from msmodels.flows.cli import COMMANDS
from msmodels.flows.cli.arguments import build_settings, read_toml
from msmodels.flows.settings import AbsolutePath, CommandSettings, FlowSettings
from msmodels.settings import Options

ON_DEMAND = "on-demand"
"""Ends the name of each flow's deployment that has no schedule."""

_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


def duration(text: str) -> timedelta:
    """A count and a unit, which may be abbreviated. A bare number is refused: its unit would be a guess."""
    if found := re.fullmatch(r"([1-9]\d{0,4}) ?([a-z]+)", text.strip().lower()):
        for unit in _UNITS:
            if unit.startswith(found[2]):
                return timedelta(**{unit: int(found[1])})
    raise ValueError("it should be like '30s', '15m', '6h' or '1d'")


class Timing(Options):
    flow: str
    every: str | None = None
    cron: str | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")

    @field_validator("flow")
    @classmethod
    def _known_flow(cls, words: str) -> str:
        """The Prefect UI spells ``train classifier`` with a dash."""
        words = " ".join(words.lower().replace("-", " ").split())
        flows = [name for name, command in COMMANDS.items() if command.flow]
        if words not in flows:
            raise ValueError(f"it should be one of {', '.join(flows)}")
        return words

    @field_validator("every", mode="before")
    @classmethod
    def _is_duration(cls, text: Any) -> Any:
        duration(str(text))
        return text

    @model_validator(mode="after")
    def _either_every_or_cron(self) -> "Timing":
        if (self.every is None) == (self.cron is None):
            raise ValueError("Give either every, such as '15m', or cron, such as '0 2 * * *'")
        return self


@dataclass(frozen=True)
class Schedule:
    name: str
    timing: Timing
    settings: FlowSettings


class ServeSettings(CommandSettings):
    command = "serve"
    positional = ("schedules",)

    schedules: AbsolutePath | None = None
    """A TOML file with one table for each schedule."""
    port: int = Field(4200, ge=1, le=65535)
    """The port of the server that is started if none is configured."""

    def check(self) -> None:
        self.read_schedules()

    def read_schedules(self) -> list[Schedule]:
        if self.schedules is None:
            return []
        schedules, problems = [], []
        for name, table in read_toml(self.schedules).items():
            try:
                schedules.append(_schedule(name, table, self.schedules.parent))
            except InputError as error:
                problems += [f"[{name}] {problem}" for problem in _as_keys(error)]
        if problems:
            raise InputError(f"{self.schedules} has mistakes.", *problems)
        if not schedules:
            raise InputError(f"{self.schedules} holds no schedule. To serve without any, name no file.")
        return schedules


def _schedule(name: str, table: Any, folder: Path) -> Schedule:
    if not isinstance(table, dict):
        raise InputError("This setting belongs under a heading that names its schedule, such as [nightly].")
    if name.endswith(ON_DEMAND) or not re.fullmatch(r"\w[\w .-]*", name):
        raise InputError(
            f"Name a schedule with letters, digits, spaces and dashes. It may not end in {ON_DEMAND}."
        )
    when = {key: value for key, value in table.items() if key.lower() in Timing.model_fields}
    timing = build_settings(Timing, {}, when)
    what = {key: value for key, value in table.items() if key not in when}
    return Schedule(name, timing, build_settings(COMMANDS[timing.flow].settings_model(), {}, what, folder))


def _as_keys(error: InputError) -> list[str]:
    """In a file, a setting has neither dashes before it nor capitals."""
    return [
        re.sub(r"^(?:--|([A-Z]{2,})\b)", lambda flag: (flag[1] or "").lower(), each)
        for each in error.problems
    ]
