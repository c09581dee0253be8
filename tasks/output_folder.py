"""A folder of results, in which a command replaces only files that the same command wrote before."""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.output_marker import OUTPUT_MARKER, output_owners
from msmodels.reading.listing import some

RUN_FILES = ("manifest.json", "metrics.parquet", "report.html")


@dataclass(frozen=True)
class OutputFolder:
    """Its marker lists our files by the command that wrote them, and keeps them from being read as input."""

    path: Path
    command: str

    def check(self, names: Iterable[str] = ()) -> None:
        """Refuse a folder that cannot be written, or in which any of ``names`` is someone else's file."""
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, so --out cannot be {self.path}.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is read-only, so --out cannot be {self.path}.")
        # Another run claims a name before it writes, so the owners are read last.
        present, owners = [name for name in names if (self.path / name).exists()], output_owners(self.path)
        if taken := [name for name in present if owners.get(name) != self.command]:
            raise InputError(
                f"{self.path} already holds {some(taken)}, which `{self.command}` did not write "
                "and will not replace. Choose another --out."
            )

    def lock(self) -> AbstractContextManager[object]:
        """Keeps other processes from writing here. The system releases it if this one dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / f"{OUTPUT_MARKER}.lock", is_singleton=True)

    def claim(self, names: Iterable[str]) -> None:
        """Record ``names`` as ours before they are written, so that an interrupted run can resume."""
        names = list(names)
        self.check(names)
        with self.lock():
            self._write_owners(output_owners(self.path) | dict.fromkeys(names, self.command))

    def release_unwritten(self) -> None:
        """Give up the names that were claimed in case they were needed, and were not."""
        with self.lock():
            self._write_owners(
                {
                    name: owner
                    for name, owner in output_owners(self.path).items()
                    if (self.path / name).exists()
                }
            )

    def keep_only(self, names: Iterable[str]) -> None:
        """Delete the files that earlier runs of this command wrote, apart from ``names``."""
        with self.lock():
            owners = output_owners(self.path)
            for name in {name for name, owner in owners.items() if owner == self.command} - set(names):
                if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                    (self.path / name).unlink(missing_ok=True)
                del owners[name]
            self._write_owners(owners)

    def _write_owners(self, owners: dict[str, str]) -> None:
        with replacing(self.path / OUTPUT_MARKER) as partial:
            partial.write_text(json.dumps(owners, indent=0))
