"""What has happened to the versions of a retrained model, and what follows from it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msmodels.errors import InputError


@dataclass(frozen=True)
class Event:
    """What happened to ``version``, whose file has the digest ``model``. ``data`` stamps the inputs.

    ``baselines`` are the earlier versions that a successor must also hold up against. None leaves them to
    `baselines_of`.
    """

    action: Literal["promoted", "set aside", "unchanged", "restored"]
    version: int
    model: str
    reason: str
    data: str
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    baselines: Sequence[int] | None = None

    @property
    def puts_in_use(self) -> bool:
        return self.action in ("promoted", "restored")


def read_history(path: Path) -> list[Event]:
    try:
        return [Event(**event) for event in json.loads(path.read_bytes())]
    except FileNotFoundError:
        return []
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a history of retraining ({error}). Move it away, and a new one is begun."
        ) from None


def history_text(history: Sequence[Event]) -> str:
    return json.dumps(list(map(asdict, history)), indent=2)


def succession(history: Sequence[Event]) -> list[Event]:
    """The versions that led to the one in use, which is the last. A rollback forgets those after its own."""
    line: list[Event] = []
    for event in history:
        if event.puts_in_use:
            versions = [earlier.version for earlier in line]
            line = [*line[: versions.index(event.version) if event.version in versions else None], event]
    return line


def baselines_of(history: Sequence[Event]) -> Sequence[int]:
    """The earlier versions that a successor to the one in use must hold up against.

    A version keeps those that it was promoted with, or all its predecessors if the history names none. One
    that was set aside and put in use by hand has none, since the user has accepted what it lost.
    """
    found: dict[int, Sequence[int]] = {}
    line: Sequence[int] = ()
    for event in history:
        if event.puts_in_use:
            inherited = line if event.action == "promoted" else found.get(event.version, ())
            found[event.version] = inherited if event.baselines is None else event.baselines
            line = [*found[event.version], event.version]
    return line[:-1]
