"""A folder of results, in which a command replaces only what it wrote and nobody has changed since."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from msmodels.atomic import PARTIAL_PREFIX, move, writing
from msmodels.errors import InputError, some
from msmodels.output_marker import (
    OUTPUT_MARKER,
    Written,
    file_digest,
    migrated_marker,
    size_and_time,
    write_marker,
)
from msmodels.reading.finding.listing import display_name

APPEARANCE_FILE = "appearance.parquet"
RUN_FILES = ("manifest.json", "metrics.parquet", "report.html")


@dataclass(frozen=True)
class OutputFolder:
    """Its marker holds the digest of each file that we wrote, and the command that wrote it.

    Files are written to a staging folder, and moved in together once all of them exist::

        with out.staging() as staged:
            shutil.copyfile(model, staged / "model.msm")
            (staged / "history.json").write_text(history)
            out.update(["model.msm", "history.json"])

    `update` keeps the command's other files, and `replace_run` deletes them. Both raise an `InputError`
    rather than touch a file that is someone else's or was edited, and after any error or interrupt the
    folder is as it was. Call `check` before the work, to refuse early.
    """

    path: Path
    command: str

    @property
    def staged(self) -> Path:
        """Where to write within `staging`. Its name keeps it from being read as input."""
        return self._scratch / "new"

    def check(self, names: Iterable[str] = ()) -> None:
        """Refuse an unwritable folder, someone else's file among ``names``, or an edited file of ours."""
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, so --out cannot be {self.path}.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is read-only, so --out cannot be {self.path}.")
        names = list(names)
        try:
            self._check_recorded(names)
        except (InputError, FileNotFoundError):
            if not (self.path / OUTPUT_MARKER).exists():
                raise
            with self.lock():  # Another run may have been moving its files in.
                self._check_recorded(names)

    def lock(self) -> AbstractContextManager[object]:
        """Keeps other processes from writing here. The system releases it if this one dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / f"{OUTPUT_MARKER}.lock", is_singleton=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Lock the folder, and give an empty `staged`, which is deleted afterwards."""
        with self.lock():
            shutil.rmtree(self._scratch, ignore_errors=True)  # A killed run leaves one.
            self.staged.mkdir(parents=True)
            try:
                yield self.staged
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def update(self, names: Sequence[str]) -> None:
        """Move the staged ``names`` in, in this order. None is ever missing, even if the run is killed."""
        self._move_in(names, [])

    def replace_run(self, names: Sequence[str], never_missing: str | None = None) -> None:
        """Make the staged ``names`` this command's only files here.

        The earlier files are removed, in reverse order, before any new one is moved in. So even a killed run
        never mixes two runs' files, and the last name marks a complete run. ``never_missing`` is not removed
        but replaced, between the two steps.
        """
        swapped = [name for name in names if name == never_missing]
        removed = [name for name in reversed(self.files()) if name not in swapped]
        self._move_in([*swapped, *(name for name in names if name not in swapped)], removed)

    def files(self) -> list[str]:
        """The files that this command wrote here."""
        return [name for name, file in migrated_marker(self.path).items() if self._is_ours(name, file)]

    def adopt(self, names: Iterable[str]) -> None:
        """List files in the marker as they are now. Use it only if the next write preserves their content."""
        with self.lock():
            adopted = {name: Written.of(self.path / name, self.command) for name in names}
            write_marker(self.path, migrated_marker(self.path) | adopted)

    @property
    def _scratch(self) -> Path:
        return self.path / f"{PARTIAL_PREFIX}run"

    def _is_ours(self, name: str, file: Written) -> bool:
        """A marker may have come from anywhere, and a name in it may point out of the folder."""
        inside = not Path(name).anchor and ".." not in Path(name).parts
        return file.command == self.command and inside and (self.path / name).is_file()

    def _check_recorded(self, names: Sequence[str]) -> None:
        marker = migrated_marker(self.path)
        ours = [name for name, file in marker.items() if file.digests and self._is_ours(name, file)]
        self._refuse_changed([*names, *ours], marker, {})

    def _refuse_changed(
        self, names: Iterable[str], marker: Mapping[str, Written], new: Mapping[str, Written]
    ) -> None:
        """A file that already holds its ``new`` content loses nothing by being replaced."""
        refused: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            if not (self.path / name).is_file():
                continue
            digest, file = file_digest(self.path / name), marker.get(name)
            if name in new and digest in new[name].digests:
                continue
            if file is None or file.command != self.command:
                reason = f"which `{self.command}` did not write and will not replace"
            elif not file.digests:
                reason = f"which may have been edited since an earlier release of `{self.command}` ran"
            elif digest not in file.digests:
                reason = f"edited since `{self.command}` ran, which will not replace or delete your changes"
            else:
                continue
            refused.setdefault(reason, []).append(display_name(name))
        if refused:
            raise InputError(
                *(
                    f"{self.path} already holds {some(files)}, {reason}. "
                    f"Choose another --out, or move {'it' if len(files) == 1 else 'them'} away."
                    for reason, files in refused.items()
                )
            )

    def _move_in(self, names: Sequence[str], removed: Sequence[str]) -> None:
        new = {name: Written.of(self.staged / name, self.command) for name in names}
        marker, touched = migrated_marker(self.path), [*removed, *names]
        stamps = {name: _stamp(self.path / name) for name in touched}
        self._refuse_changed(touched, marker, new)

        def expect_unchanged(name: str) -> Path:
            """Reading every file takes time, during which someone may save one."""
            if _stamp(self.path / name) not in (stamps[name], None):
                raise InputError(f"{self.path / name} has just been edited, and will not be replaced.")
            return self.path / name

        # If the run is killed below, the old and the new content are both recognised as ours.
        old_or_new = {
            name: replace(file, digests=(*marker[name].digests, *file.digests)) if name in marker else file
            for name, file in new.items()
        }
        old = self._scratch / "old"
        with ExitStack() as undo:
            write_marker(self.path, marker | old_or_new)
            undo.callback(write_marker, self.path, marker)
            for name in removed:
                undo.callback(_move_if_present, old / name, self.path / name)
                with writing(self.path / name):
                    _move_if_present(expect_unchanged(name), old / name)
            for name in names:
                if (path := expect_unchanged(name)).exists():
                    (old / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, old / name)
                    undo.callback(self._undo_move, name, old / name)
                else:
                    undo.callback(self._undo_move, name, None)
                path.parent.mkdir(parents=True, exist_ok=True)
                with writing(path):
                    move(self.staged / name, path)
            kept = {
                name: marker[name] for name in marker if name not in stamps and (self.path / name).exists()
            }
            write_marker(self.path, kept | new)
            undo.pop_all()
        for folder in sorted(
            {folder for name in removed for folder in Path(name).parents[:-1]}, reverse=True
        ):
            with suppress(OSError):  # It is not empty.
                (self.path / folder).rmdir()

    def _undo_move(self, name: str, earlier: Path | None) -> None:
        if (self.staged / name).exists():  # It was never moved in.
            return
        if earlier:
            move(earlier, self.path / name)
        else:
            (self.path / name).unlink()


def _stamp(path: Path) -> str | None:
    return size_and_time(path) if path.is_file() else None


def _move_if_present(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        move(source, target)
