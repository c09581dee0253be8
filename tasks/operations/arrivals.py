"""Which files of a watched folder have finished arriving, and the digests of their content."""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.home import home
from msmodels.output_marker import file_digest, size_and_time
from msmodels.reading.finding.formats import members
from msmodels.reading.finding.listing import Entry, is_clutter
from msmodels.reading.tables import TABLE_ENDINGS

UNREADABLE = "unreadable"

_DIGITS = 24
_SECOND = 10**9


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
    files = {
        entry: [
            path for path in (entry.path, entry.mask, *(own.path for own in entry.label_files[1:])) if path
        ]
        for entry in entries
    }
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
        statuses = [file.stat() for file in (path, *members(path))]
    except FileNotFoundError:
        return False
    # A copy may keep the original's time, which may even lie in the future, but not its time of change.
    moments = (moment for status in statuses for moment in (status.st_mtime, status.st_ctime))
    return all(abs(time.time() - moment) >= settle for moment in moments)


def content_digests(paths: Iterable[Path]) -> dict[Path, str]:
    """The start of each file's SHA-256, or `UNREADABLE`. A file that has gone is left out.

    A file is read again only if the file system says that it was touched.
    """
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    return {path: digest for item in folders.items() for path, digest in _digests_in(*item).items()}


def short_digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def read_texts(path: Path) -> dict[str, str]:
    """A JSON table of texts, which is empty if the file is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def write_texts(texts: dict[str, str], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(texts))


def _digests_in(folder: Path, paths: list[Path]) -> dict[Path, str]:
    index = home() / "digests" / f"{short_digest(str(folder))}.json"
    known, current, digests = read_texts(index), {}, {}
    for path in paths:
        try:
            if stamps := list(map(size_and_time, members(path))):
                digests[path] = short_digest(stamps)
                continue
            status = path.stat()
            # Programs can restore a file's time of modification, but not its time of change.
            key = f"{path.name}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"
            cacheable = _is_older_than_a_tick(status)
            digests[path] = known.get(key) or file_digest(path)[:_DIGITS]
        except FileNotFoundError:
            continue
        except OSError:
            digests[path] = UNREADABLE
            continue
        if cacheable:
            current[key] = digests[path]
    if not current.items() <= known.items():
        # Other callers watch other files of this folder, so only those that changed or left are forgotten.
        with suppress(OSError):  # Without the index, files are merely read again.
            others = {path.name for path in folder.iterdir()} - {path.name for path in paths}
            write_texts(
                {key: known[key] for key in known if key.partition("/")[0] in others} | current, index
            )
    return digests


def _is_older_than_a_tick(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock leaves the times as they are."""
    tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - status.st_ctime_ns) > tick
