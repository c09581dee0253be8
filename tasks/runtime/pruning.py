"""The cache's size, and pruning it while runs go on.

A run holds a lease, and every cached file that it uses gets the current time. So whatever a live run may
still need is younger than the oldest lease, and the rest can go, least recently used first.
"""

import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.home import home, make_cache_private
from msmodels.tasks.runtime.store import deleting

PARTS = {
    "store": "images, matrices and models",
    "images": "features of single images",
    "results": "records of finished tasks",
}
_DELETIONS_AT_ONCE = 500
# MSMODELS_HOME may be a folder in which the user has "images" or "results" too.
_HEX = "[0-9a-f]{32,}"
_OURS = re.compile(
    rf"store/../{_HEX}\.\w+|images/{_HEX}/\w+|results/{_HEX}|.*/{re.escape(PARTIAL_PREFIX)}[^/]*"
)
_LEASES = "msmodels-leases"
# File managers leave files such as .DS_Store and Thumbs.db in any folder.
_LEASE_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Usage:
    files: int = 0
    size: int = 0


@dataclass(frozen=True, order=True, slots=True)
class CachedFile:
    """Sorts by when it was last ``used``."""

    used: int
    size: int
    path: Path


@contextmanager
def lease(name: str) -> Iterator[Path]:
    """Mark a run as live. The system releases the lock if the process dies, so a lease cannot go stale."""
    make_cache_private()
    path = home() / _LEASES / name
    lock = FileLock(path)
    # A lease that is made but not yet locked would look like an abandoned one.
    with deleting():
        lock.acquire()
    try:
        yield path
    finally:
        with deleting():
            lock.release()
            # An interrupted run still waits for its tasks, and may be killed before it can report its end.
            if not isinstance(sys.exception(), KeyboardInterrupt):
                path.unlink(missing_ok=True)


def is_leased(name: str) -> bool:
    return (home() / _LEASES / name).exists()


def live_leases() -> dict[str, int]:
    """When each live run began, in nanoseconds by the file system's clock."""
    with deleting():
        return _leases(held=True)


def clear_abandoned_leases() -> dict[str, int]:
    """Forget the runs that were killed, and return when each began."""
    with deleting():
        abandoned = _leases(held=False)
        for name in abandoned:
            (home() / _LEASES / name).unlink(missing_ok=True)
    return abandoned


def _leases(*, held: bool) -> dict[str, int]:
    paths = [path for path in home().glob(f"{_LEASES}/*") if _LEASE_NAME.fullmatch(path.name)]
    began = {path: path.stat().st_mtime_ns for path in paths if path.is_file()}
    return {path.name: time for path, time in began.items() if is_held(path) == held}


def is_held(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def usage() -> dict[str, Usage]:
    """What each of `PARTS` holds."""
    return {part: _total(list(_files(part))) for part in PARTS}


def prune(max_size: int) -> tuple[Usage, Usage]:
    """Shrink the cache to ``max_size`` bytes, as far as live runs allow. Returns (deleted, kept)."""
    return prune_in_order(lambda files: (files, max_size))


def prune_in_order(plan: Callable[[list[CachedFile]], tuple[list[CachedFile], int]]) -> tuple[Usage, Usage]:
    """``plan`` gets the files, oldest first. It returns them in order of deletion, and a size to reach."""
    # Our own lease protects the runs that start while we work.
    with lease(str(uuid.uuid4())):
        oldest_lease = min(live_leases().values())
        files, max_size = plan(sorted(file for part in PARTS for file in _files(part)))
        excess = _total(files).size - max_size
        chosen = []
        for file in sorted(files, key=lambda file: not _is_unfinished(file)):
            if file.used < oldest_lease and (excess > 0 or _is_unfinished(file)):
                chosen.append(file)
                excess -= file.size
        deleted: list[CachedFile] = []
        for start in range(0, len(chosen), _DELETIONS_AT_ONCE):
            with deleting():
                deleted += filter(_delete_if_unused, chosen[start : start + _DELETIONS_AT_ONCE])
        _remove_empty_folders(oldest_lease)
    return _total(deleted), _total(list(set(files) - set(deleted)))


def _remove_empty_folders(oldest_lease: int) -> None:
    """Features have a folder for each choice of settings. One that is emptied now goes the next time."""
    for folder in home().glob("images/*"):
        with suppress(OSError):
            if re.fullmatch(_HEX, folder.name) and folder.stat().st_mtime_ns < oldest_lease:
                folder.rmdir()


def _is_unfinished(file: CachedFile) -> bool:
    """Whether a file was never finished. Once no live run can be writing it, it is of no use."""
    return file.path.name.startswith(PARTIAL_PREFIX)


def _delete_if_unused(file: CachedFile) -> bool:
    with suppress(FileNotFoundError, PermissionError):  # Windows cannot delete a file that is open.
        if file.path.stat().st_mtime_ns == file.used:
            file.path.unlink()
            return True
    return False


def _files(part: str) -> Iterator[CachedFile]:
    for path in (home() / part).rglob("*"):
        with suppress(FileNotFoundError):
            if _OURS.fullmatch(path.relative_to(home()).as_posix()) and path.is_file():
                status = path.stat()
                yield CachedFile(status.st_mtime_ns, status.st_size, path)


def _total(files: list[CachedFile]) -> Usage:
    return Usage(len(files), sum(file.size for file in files))
