"""Digests of the user's files, which are read again only if the file system says that they were touched."""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msmodels.atomic import replacing
from msmodels.home import home
from msmodels.output_marker import file_digest

UNREADABLE = "unreadable"

_DIGITS = 24
_SECOND = 10**9


def content_digests(paths: Iterable[Path]) -> dict[Path, str]:
    """The start of each file's SHA-256, or `UNREADABLE`. A file that has gone is left out."""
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
