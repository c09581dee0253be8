"""Which files of a watched folder have finished arriving, and the digests of their content."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msmodels.errors import InputError
from msmodels.reading.listing import Entry, is_clutter
from msmodels.reading.tables import TABLE_ENDINGS
from msmodels.tasks.operations.content_digests import content_digests


@dataclass(frozen=True)
class Arrivals:
    """``ready`` gives the digests of each entry whose files have stopped changing.

    ``waiting`` counts the other entries, and ``notes`` name the files that are not among the entries.
    """

    ready: dict[Entry, str]
    waiting: int
    notes: tuple[str, ...] = ()

    def notice(self) -> str:
        """Sentences to append to a message, on the files that are not ready or not used."""
        files = "1 file is" if self.waiting == 1 else f"{self.waiting:,} files are"
        waiting = [f"{files} still arriving, and left for the next run."] if self.waiting else []
        return "".join(f" {sentence}" for sentence in (*waiting, *self.notes))


def arrivals(entries: Iterable[Entry], settle: float) -> Arrivals:
    """An entry is ready once its image and its mask have been left alone for ``settle`` seconds."""
    files = {entry: [path for path in (entry.path, entry.mask) if path] for entry in entries}
    paths = {path for own in files.values() for path in own}
    digests = content_digests(path for path in paths if _is_settled(path, settle))
    ready = {
        entry: " ".join(digests[path] for path in own)
        for entry, own in files.items()
        if all(path in digests for path in own)
    }
    return Arrivals(ready, len(files) - len(ready))


def labelled_arrivals(listing: Callable[[], list[Entry]], sources: Sequence[Path], settle: float) -> Arrivals:
    """`arrivals` of a data set. Nothing is ready while a table of labels, a mask or a class is arriving."""
    tables = [path for source in sources for path in _tables(source)]
    if waiting := _unsettled(tables, settle):
        return Arrivals({}, waiting)
    try:
        entries = listing()
    except InputError:
        files = (path for source in sources for path in source.rglob("*") if not is_clutter(path.name))
        if waiting := _unsettled(filter(Path.is_file, files), settle):
            return Arrivals({}, waiting)
        raise
    found = arrivals(entries, settle)
    every_class = {entry.label for entry in found.ready} == {entry.label for entry in entries}
    return found if every_class else Arrivals({}, found.waiting)


def _tables(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    files = (path for path in source.glob("*") if not is_clutter(path.name))
    return [path for path in files if path.suffix.lower() in TABLE_ENDINGS - {".txt"}]


def _unsettled(paths: Iterable[Path], settle: float) -> int:
    return sum(not _is_settled(path, settle) for path in paths)


def _is_settled(path: Path, settle: float) -> bool:
    """Whether the file still exists, and has not changed in the last ``settle`` seconds."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    # A copy may keep the original's time, which may even lie in the future, but not its time of change.
    return all(abs(time.time() - moment) >= settle for moment in (status.st_mtime, status.st_ctime))
