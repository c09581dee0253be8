"""The folder of a model that is retrained: its versions, the one in use, and the history of both."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msmodels.atomic import replacing, writing
from msmodels.errors import InputError
from msmodels.model_file.archive import MODEL_FILE
from msmodels.output_marker import file_digest, read_marker
from msmodels.tasks.outputs.output_folder import APPEARANCE_FILE, OutputFolder

HISTORY = "history.json"
VERSIONS = "versions"
MODEL_NAME_LENGTH = 12  # Results name their model by so many characters of its digest.
# The model comes last, so that whoever sees a new one finds the files that belong to it.
IN_USE = (APPEARANCE_FILE, "report.html", MODEL_FILE)
LATEST_REPORT = "latest.html"
"""The report on the newest version, also if that was set aside."""
REGISTRY_FILES = (HISTORY, LATEST_REPORT, *IN_USE)
BASELINE_FILES = (MODEL_FILE, "images.parquet", "trained.parquet", "metrics.parquet")

# Users may delete the history and old versions. These two keep what later runs still need of them.
_LAST_VERSION = ".last-version"
_BASELINES = ".baselines"


@dataclass(frozen=True)
class Event:
    """An entry of the history. ``model`` is the digest of the version's file, and ``data`` of its inputs.

    ``baselines`` are the earlier versions that the next model is also compared with. If it is None,
    `baselines_of` infers them.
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


@dataclass(frozen=True)
class ModelRegistry:
    """Hold the folder's lock to change it. ``command`` is the one that retrains here, if known."""

    folder: Path
    command: str | None = None

    @classmethod
    def holding(cls, model_file: Path) -> "ModelRegistry | None":
        """The registry in which this is the model in use, if there is one."""
        return cls(model_file.parent) if model_file.with_name(VERSIONS).is_dir() else None

    def history(self) -> list[Event]:
        path = self.folder / HISTORY
        try:
            return [Event(**event) for event in json.loads(path.read_bytes())]
        except FileNotFoundError:
            return []
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{path} is not a history of retraining ({error}). Move it away, and a new one is begun."
            ) from None

    def version_folder(self, version: int) -> Path:
        return self.folder / VERSIONS / f"{version:04}"

    def versions(self) -> list[int]:
        """The versions that still have a folder."""
        return _version_numbers(self.folder / VERSIONS)

    def next_version(self) -> int:
        used = [0, *self.versions(), *(event.version for event in self.history())]
        with suppress(FileNotFoundError, ValueError):
            used.append(int((self.folder / _LAST_VERSION).read_bytes()))
        return 1 + max(used)

    def version_of(self, model: str) -> int | None:
        """The number under which the model with this digest was last put in use."""
        uses = (event for event in reversed(self.history()) if event.puts_in_use)
        return next((event.version for event in uses if event.model == model), None)

    def has_seen(self, data: str) -> bool:
        """Whether the last retraining had these very files and settings."""
        return self.in_use() is not None and self.history()[-1].data == data

    def in_use(self) -> Event | None:
        """The event that put the present version in use. There is none once every copy of it is deleted."""
        for event in lineage(self.history())[-1:]:
            if any((at / MODEL_FILE).is_file() for at in (self.folder, self.version_folder(event.version))):
                return event
        return None

    def withdrawn(self) -> list[Event]:
        """The versions that a rollback has taken out of use."""
        history = self.history()
        chain = {event.version for event in lineage(history)}
        return [event for event in history if event.puts_in_use and event.version not in chain]

    def baseline_folder(self, version: int) -> Path | None:
        """Where all the `BASELINE_FILES` of a version still are."""
        folders = (self._baseline_copy(version), self.version_folder(version))
        return next((at for at in folders if all((at / name).is_file() for name in BASELINE_FILES)), None)

    def record(self, event: Event) -> None:
        """Add to the history, and put the event's version in use if it says so. A failure changes nothing."""
        before = self.history()
        for version in event.baselines or ():
            self._copy_baseline(version)
        self._commit([*before, event], event if event.puts_in_use else None)
        if event.action == "promoted":
            # The replaced version's own baselines stay too, for a rollback.
            needed = {*(event.baselines or ()), *baselines_of(before)}
            for version in set(_version_numbers(self.folder / _BASELINES)) - needed:
                shutil.rmtree(self._baseline_copy(version), ignore_errors=True)

    def repair(self) -> bool:
        """Make the files in use agree with the history, and return whether that was necessary."""
        if self._is_consistent():
            return False
        with self._output().lock():
            if self._is_consistent():  # Another run was moving its files in.
                return False
            history, model = self.history(), self.folder / MODEL_FILE
            if model.is_file() and (digest := file_digest(model)) not in {event.model for event in history}:
                self.record(self._found_in_use(digest))
            else:
                self._commit(history, self.in_use())
        return True

    def roll_back(self, version: int | None) -> Event:
        """Put ``version`` in use, or else the one that the present one replaced."""
        with suppress(InputError):  # What cannot be repaired can still be replaced.
            before = self.history()
            if self.repair() and version is None and before and before[-1].action == "restored":
                return before[-1]  # This finishes a rollback that was killed.
        history = self.history()
        chain = [event.version for event in lineage(history)]
        if version is None and len(chain) < 2:
            which = f"Version {chain[0]} replaced no other" if chain else f"{self.folder} has no {HISTORY}"
            raise InputError(f"{which}. Name a version with --to.")
        wanted = chain[-2] if version is None else version
        models = {event.version: event.model for event in history}
        if wanted not in models and not (self.version_folder(wanted) / MODEL_FILE).is_file():
            raise InputError(
                f"{self.folder} has the versions 1 to {self.next_version() - 1}, and no version {wanted}."
            )
        model = models.get(wanted) or file_digest(self.version_folder(wanted) / MODEL_FILE)
        again = f" again, in place of version {chain[-1]}" if chain else ""
        reason = f"Version {wanted} is in use{again}."
        # The digest of the data stays, so that the next scheduled run does not undo this.
        event = Event("restored", wanted, model, reason, history[-1].data if history else "")
        self.record(event)
        return event

    def _is_consistent(self) -> bool:
        model = self.folder / MODEL_FILE
        if (current := self.in_use()) is None:
            return not model.exists()
        if not model.is_file() or file_digest(model) != current.model:
            return False
        # A version's folder may have been deleted or edited, and then has nothing to repair these from.
        source = self.version_folder(current.version)
        intact = [name for name in IN_USE if name != MODEL_FILE and _is_as_written(source, name)]
        return all(_same_content(source / name, self.folder / name) for name in intact)

    def _found_in_use(self, digest: str) -> Event:
        """The event that starts a new history, if the old one is lost and does not list the model in use."""
        for version in reversed(self.versions()):
            if _same_content(self.version_folder(version) / MODEL_FILE, self.folder / MODEL_FILE):
                baselines = [other for other in _version_numbers(self.folder / _BASELINES) if other < version]
                reason = f"Version {version} was found in use, with no entry in {HISTORY}."
                return Event("restored", version, digest, reason, "", baselines=baselines)
        raise InputError(
            f"{self.folder / MODEL_FILE} is none of the versions beside it, and will not be replaced. "
            "Choose another --out, or move it away."
        )

    def _commit(self, history: list[Event], install: Event | None) -> None:
        """The history moves in first, so that `repair` can finish what a killed run began."""
        out, names = self._output(), list(IN_USE if install else ())
        events = json.dumps(list(map(asdict, history)), indent=2)
        texts = {HISTORY: events, _LAST_VERSION: str(self.next_version() - 1)}
        with out.staging() as staged, writing(self.folder):
            if install:
                self._copy_to_staging(install, staged)
            for name, text in texts.items():
                (staged / name).write_text(text, encoding="utf-8")
            if history and self._stage_latest_report(history[-1], staged):
                names.insert(0, LATEST_REPORT)
            if unlisted := self._unlisted():
                out.adopt(unlisted)
            out.update([*texts, *names])

    def _stage_latest_report(self, event: Event, staged: Path) -> bool:
        source = self._original(LATEST_REPORT, event.version)
        if found := event.action in ("promoted", "set aside") and source.is_file():
            shutil.copyfile(source, staged / LATEST_REPORT)
        return found

    def _original(self, name: str, version: int) -> Path:
        """The version's file of which ours of this name may be a copy."""
        return self.version_folder(version) / ("report.html" if name == LATEST_REPORT else name)

    def _copy_to_staging(self, event: Event, staged: Path) -> None:
        from msmodels.loading import load

        source = self.version_folder(event.version)
        if missing := [name for name in IN_USE if not (source / name).is_file()]:
            raise InputError(f"{source} no longer holds {missing[0]}, so that version cannot be used.")
        for name in IN_USE:
            shutil.copyfile(source / name, staged / name)
        damaged = [name for name in IN_USE if not _is_as_written(source, name)]
        if damaged or file_digest(staged / MODEL_FILE) != event.model:
            raise InputError(
                f"{source / (damaged or [MODEL_FILE])[0]} has been damaged or changed since it was written, "
                "so that version cannot be used."
            )
        load(source / MODEL_FILE)

    def _unlisted(self) -> list[str]:
        """Our files that the marker lacks, as in a folder that was copied without its hidden files."""
        listed = read_marker(self.folder)
        present = [name for name in REGISTRY_FILES if name not in listed and (self.folder / name).is_file()]
        return [
            name
            for name in present
            if name == HISTORY
            or any(
                _same_content(self._original(name, other), self.folder / name) for other in self.versions()
            )
        ]

    def _output(self) -> OutputFolder:
        """A rollback writes in the name of the command that retrains here."""
        manifests = self.folder.glob(f"{VERSIONS}/*/manifest.json")
        commands = (json.loads(manifest.read_bytes())["command"] for manifest in manifests)
        written = read_marker(self.folder).get(HISTORY)
        return OutputFolder(
            self.folder, self.command or (written.command if written else next(commands, "retrain"))
        )

    def _baseline_copy(self, version: int) -> Path:
        return self.folder / _BASELINES / f"{version:04}"

    def _copy_baseline(self, version: int) -> None:
        source, copy = self.baseline_folder(version), self._baseline_copy(version)
        if source and source != copy:
            for name in BASELINE_FILES:
                with replacing(copy / name) as partial:
                    shutil.copyfile(source / name, partial)


def lineage(history: Sequence[Event]) -> list[Event]:
    """The versions that led to the one in use, which is the last. A rollback drops those after its own."""
    chain: list[Event] = []
    for event in history:
        if event.puts_in_use:
            versions = [earlier.version for earlier in chain]
            chain = [*chain[: versions.index(event.version) if event.version in versions else None], event]
    return chain


def baselines_of(history: Sequence[Event]) -> Sequence[int]:
    """The earlier versions that the next model is compared with, besides the one in use.

    A version keeps those that it was promoted with, or all its predecessors if the history names none. One
    that was set aside and put in use by hand has none, since the user has accepted what it lost.
    """
    found: dict[int, Sequence[int]] = {}
    chain: Sequence[int] = ()
    for event in history:
        if event.puts_in_use:
            inherited = chain if event.action == "promoted" else found.get(event.version, ())
            found[event.version] = inherited if event.baselines is None else event.baselines
            chain = [*found[event.version], event.version]
    return chain[:-1]


def _version_numbers(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def _same_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and file_digest(one) == file_digest(other)


def _is_as_written(folder: Path, name: str) -> bool:
    """The first release kept no digests, so its files only have to exist."""
    written, path = read_marker(folder).get(name), folder / name
    return path.is_file() and (written is None or not written.digests or file_digest(path) in written.digests)
