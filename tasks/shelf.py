"""The folder of a model that is retrained: every version so far, the one in use, and how that came about."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msmodels.atomic import replacing
from msmodels.errors import InputError

HISTORY = "history.json"
VERSIONS = "versions"
# The model comes last, so that whoever sees a new one finds the files that belong to it.
IN_USE = ("appearance.parquet", "report.html", "model.msm")
SHELF_FILES = (HISTORY, VERSIONS, *IN_USE)

_PUT_IN_USE = ("promoted", "restored")


@dataclass(frozen=True)
class Event:
    """What happened to ``version``, whose file has the digest ``model``. ``data`` stamps the inputs."""

    action: Literal["promoted", "set aside", "unchanged", "restored"]
    version: int
    model: str
    reason: str
    data: str
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class Shelf:
    """Whoever changes it holds the folder's lock."""

    folder: Path

    @classmethod
    def holding(cls, model_file: Path) -> "Shelf | None":
        """The shelf whose model in use this is, if it is on one."""
        return cls(model_file.parent) if model_file.with_name(VERSIONS).is_dir() else None

    def history(self) -> list[Event]:
        path = self.folder / HISTORY
        try:
            return [Event(**event) for event in json.loads(path.read_bytes())]
        except FileNotFoundError:
            return []
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not a history of retraining ({error}).") from None

    def version_folder(self, version: int) -> Path:
        return self.folder / VERSIONS / f"{version:04}"

    def next_version(self) -> int:
        return 1 + max((event.version for event in self.history()), default=0)

    def version_of(self, model: str) -> int | None:
        """The number under which the model with this digest was last put in use."""
        uses = (event for event in reversed(self.history()) if event.action in _PUT_IN_USE)
        return next((event.version for event in uses if event.model == model), None)

    def has_seen(self, data: str) -> bool:
        """Whether the last retraining had these very files and settings, and its results are in place."""
        in_place = all((self.folder / name).exists() for name in IN_USE)
        return in_place and any(event.data == data for event in self.history()[-1:])

    def in_use(self) -> Event | None:
        return next(reversed(_succession(self.history())), None)

    def known(self, model: str) -> tuple[int, str] | None:
        """If this very model is in use, or a rollback has withdrawn it: its version, and what to say."""
        history = self.history()
        *earlier, present = [event.model for event in _succession(history)] or [""]
        if (version := self.version_of(model)) is None or model in earlier:
            return None
        standing = "is in use" if model == present else "was rolled back, and stays out of use"
        return version, f"The data give the same model as version {version}, which {standing}."

    def record(self, event: Event) -> None:
        """The history is written last, so a run that is killed before then is done again in full."""
        history = [*self.history(), event]
        source = self.version_folder(_succession(history)[-1].version)
        if missing := [name for name in IN_USE if not (source / name).is_file()]:
            raise InputError(f"{source} no longer holds {missing[0]}, so that version cannot be used.")
        for name in IN_USE:
            with replacing(self.folder / name) as partial:
                shutil.copyfile(source / name, partial)
        with replacing(self.folder / HISTORY) as partial:
            partial.write_text(json.dumps(list(map(asdict, history)), indent=2))

    def roll_back(self, version: int | None) -> Event:
        """Put ``version`` in use, or else the one that the present one replaced."""
        history = self.history()
        *earlier, present = _succession(history)
        if version is None and not earlier:
            raise InputError(f"Version {present.version} replaced no other. Name a version with --to.")
        wanted = earlier[-1].version if version is None else version
        models = {event.version: event.model for event in history}
        if wanted not in models:
            raise InputError(f"{self.folder} has the versions 1 to {max(models)}, and no version {wanted}.")
        reason = f"Version {wanted} is in use again, in place of version {present.version}."
        # The stamp stays, so that the next scheduled run does not undo this.
        event = Event("restored", wanted, models[wanted], reason, history[-1].data)
        self.record(event)
        return event


def _succession(history: list[Event]) -> list[Event]:
    """The versions that led to the one in use, which is the last. A rollback forgets those after its own."""
    line: list[Event] = []
    for event in history:
        if event.action in _PUT_IN_USE:
            versions = [earlier.version for earlier in line]
            line = [*line[: versions.index(event.version) if event.version in versions else None], event]
    return line
