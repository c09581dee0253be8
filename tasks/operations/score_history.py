"""The history of an inbox: a row for each image that was scored, with the model that scored it."""

import csv
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.output_marker import size_and_time
from msmodels.reading.finding.listing import Entry, display_name, is_clutter
from msmodels.tasks.operations.arrivals import read_texts, short_digest, write_texts
from msmodels.tasks.outputs.output_folder import OutputFolder

HISTORY = "history.csv"
BATCHES = "batches"
COLUMNS = [
    *("time", "batch", "path", "label", "confidence", "novel", "mask"),
    *("model", "version", "drift", "status", "stamp"),
]

_LAST_BATCH = ".msmodels-last-batch"
_MIGRATED_STAMPS = ".msmodels-stamps"


@dataclass(frozen=True)
class ScoreHistory:
    """Hold the folder's lock to append to it. ``model`` is a digest, and ``settings`` any text."""

    folder: Path
    inbox: Path
    model: str
    settings: str

    def stamp(self, entry: Entry, digest: str, *, failed: bool = False) -> str:
        """What identifies an image in the history: its exact name within the inbox, and its content.

        After a failure it also covers the model, the settings and the file's status, so that the image is
        tried again if any of those changes.
        """
        name = os.fsencode(entry.path.relative_to(self.inbox).as_posix())
        stamp = f"{short_digest(name)}:{digest}"
        return f"{stamp}:{short_digest(self.model, self.settings, *_status(entry.path))}" if failed else stamp

    def unscored(self, digests: dict[Entry, str]) -> dict[Entry, str]:
        """Those of the entries that are new, or have changed since they were last scored."""
        latest, first_release_rows = {}, set()
        for row in self._rows():
            name, separator, _ = row["stamp"].partition(":")
            if separator:
                latest[row["path"], name] = row["stamp"]
            else:
                first_release_rows.add((row["path"], row["stamp"]))
        stamps = {entry: self.stamp(entry, digest) for entry, digest in digests.items()}
        scored = set(latest.values())
        if first_release_rows:
            names = {name for _, name in latest}
            scored |= {
                stamp
                for name, stamp in self._migrated(stamps, first_release_rows).items()
                if name not in names
            }
        return {
            entry: digest
            for entry, digest in digests.items()
            if stamps[entry] not in scored and self.stamp(entry, digest, failed=True) not in scored
        }

    def next_batch(self) -> int:
        """A number that no batch has had, even if the history or the batches have been moved away."""
        batches = (path for path in self.folder.glob(f"{BATCHES}/*") if not _is_empty_folder(path))
        used = [
            *(path.name for path in batches),
            *(row["batch"] for row in self._rows()),
            *read_texts(self.folder / _LAST_BATCH).values(),
        ]
        return 1 + max((int(number) for number in used if number.isdecimal()), default=0)

    def reserve_batch(self, batch: int) -> None:
        write_texts({"batch": str(batch)}, self.folder / _LAST_BATCH)

    def batch_folder(self, batch: int) -> Path:
        return self.folder / BATCHES / f"{batch:06}"

    def append(self, table: bytes) -> None:
        """Add the rows of a CSV file with our `COLUMNS`: all of them or, if the run is killed, none."""
        path = self.folder / HISTORY
        if path.exists() and (earlier := path.read_bytes().rstrip(b"\r\n")):
            table = earlier + table[table.index(b"\n") :]
        with replacing(path) as partial:
            partial.write_bytes(table)
        # The marker keeps it from being read as labels. Edits are kept, so they must not stop `score`.
        OutputFolder(self.folder, "score history").adopt([HISTORY])

    def _migrated(self, stamps: dict[Entry, str], rows: set[tuple[str, str]]) -> dict[str, str]:
        """Stamps, by name, for the ``rows`` of the first release, which hold a path and a size and time.

        A file that still has those, and has not been written since the history was, is taken for the one that
        was scored, and known by its content from then.
        """
        known = read_texts(self.folder / _MIGRATED_STAMPS)
        recorded = (self.folder / HISTORY).stat().st_ctime_ns
        found = {
            name: stamp
            for entry, stamp in stamps.items()
            if (name := stamp.partition(":")[0]) not in known
            and (display_name(str(entry.path)), _status(entry.path)[1]) in rows
            and entry.path.stat().st_ctime_ns <= recorded
        }
        if found:
            write_texts(known | found, self.folder / _MIGRATED_STAMPS)
        return known | found

    def _rows(self) -> Iterator[dict[str, str]]:
        path = self.folder / HISTORY
        if not path.exists():
            return
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            rows = csv.DictReader(stream, restval="")
            if rows.fieldnames and rows.fieldnames != COLUMNS:
                raise InputError(
                    f"{path} does not have the columns {','.join(COLUMNS)}. If it has been edited, "
                    "restore it, or move it away to score the inbox afresh."
                )
            yield from (row for row in rows if row["batch"].isdecimal())


def _status(path: Path) -> tuple[str, str]:
    """A file's permissions, and its size and time."""
    try:
        return f"{path.stat().st_mode:o}", size_and_time(path)
    except OSError:
        return "", ""


def _is_empty_folder(path: Path) -> bool:
    """A run that was interrupted leaves only hidden files, and has not used its number."""
    return path.is_dir() and all(is_clutter(child.name) for child in path.iterdir())
