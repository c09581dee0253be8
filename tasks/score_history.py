"""The history of an inbox: a row for each image that was scored, with the model that scored it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.reading.listing import Entry, display_name
from msmodels.reading.settings import ImageReading

HISTORY = "history.csv"
BATCHES = "batches"
HISTORY_FILES = (HISTORY, BATCHES)
COLUMNS = [
    *("time", "batch", "path", "label", "confidence", "novel", "mask"),
    *("model", "version", "drift", "status", "stamp"),
]


def failure_stamp(entry: Entry, stamp: str, reading: ImageReading) -> str:
    """An image that failed is also tried again once its permissions or the way to read it have changed."""
    mode = entry.path.stat().st_mode if entry.path.exists() else 0
    return f"{stamp} {mode:o} {reading.pages}"


@dataclass(frozen=True)
class ScoreHistory:
    """Whoever appends to it holds the folder's lock."""

    folder: Path

    def unscored(self, stamps: dict[Entry, str], reading: ImageReading) -> dict[Entry, str]:
        """Those of the entries that are new, or have changed since they were last scored."""
        scored = {row["path"]: row["stamp"] for row in self._rows()}
        return {
            entry: stamp
            for entry, stamp in stamps.items()
            if (last := scored.get(display_name(str(entry.path)))) != stamp
            and last != failure_stamp(entry, stamp, reading)
        }

    def next_batch(self) -> int:
        return 1 + max((int(row["batch"]) for row in self._rows()), default=0)

    def batch_folder(self, batch: int) -> Path:
        return self.folder / BATCHES / f"{batch:06}"

    def append(self, table: Path) -> None:
        """Add the rows of a CSV file with our `COLUMNS`: all of them or, if the run is killed, none."""
        path = self.folder / HISTORY
        added = table.read_bytes()
        if path.exists():
            added = path.read_bytes().rstrip(b"\r\n") + added[added.index(b"\n") :]
        with replacing(path) as partial:
            partial.write_bytes(added)

    def _rows(self) -> Iterator[dict[str, str]]:
        path = self.folder / HISTORY
        if not path.exists():
            return
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            rows = csv.DictReader(stream)
            if rows.fieldnames != COLUMNS:
                raise InputError(
                    f"{path} has been edited, and no longer has the columns {','.join(COLUMNS)}. Restore it, "
                    "or move the folder away to score the inbox afresh."
                )
            yield from (row for row in rows if (row["batch"] or "").isdecimal())
