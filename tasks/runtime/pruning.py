"""The cache's size, and pruning it while runs go on.

A run holds a lease, and every cached file that it uses gets the current time. So whatever a live run may
still need is younger than the oldest lease, and the rest can go, least recently used first.

Each run ends by pruning, which keeps the files of the latest run of each recent job, and a little more. A job
is a command on one data set or model. The files of a run are known by when it began and ended, so each job
has a record file: its text is the start, its time the end.
"""

import atexit
import os
import re
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ByteSize, TypeAdapter, ValidationError

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.errors import InputError
from msmodels.home import home, make_cache_private
from msmodels.tasks.runtime.fingerprint import fingerprint
from msmodels.tasks.runtime.store import deleting

PARTS = {
    "store": "images, matrices and models",
    "images": "features of single images",
    "results": "records of finished tasks",
}
RECENT_JOBS = 8
MAX_BYTES = 20 * 10**9
MIN_SPARE_BYTES = 100 * 10**6
"""Older files, which serve a return to earlier settings, may take this or half as much as the jobs' files."""

_JOBS = "msmodels-runs"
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


def live_leases() -> dict[str, int]:
    """When each live run began, in nanoseconds by the file system's clock."""
    with deleting():
        return _leases(held=True)


def killed_runs() -> list[str]:
    """Forget the leases of killed runs, and return their names. Their files stay, for them to resume."""
    with deleting():
        abandoned = _leases(held=False)
        for name in abandoned:
            (home() / _LEASES / name).unlink(missing_ok=True)
    if abandoned:
        _job_file("killed").write_text(str(min(abandoned.values())))
    return list(abandoned)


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


def prune(max_size: int | None, *, recent_jobs_last: bool = False) -> tuple[Usage, Usage]:
    """Shrink the cache to ``max_size`` bytes, as far as live runs allow. Returns (deleted, kept).

    With ``recent_jobs_last``, their files are the last to go, and set the size if ``max_size`` is None.
    """
    # Our own lease protects the runs that start while we work.
    with lease(str(uuid.uuid4())):
        oldest_lease = min(live_leases().values())
        files = sorted(file for part in PARTS for file in _files(part))
        periods = _recent_periods() if recent_jobs_last else []
        needed = {file for file in files if any(began <= file.used <= ended for began, ended in periods)}
        if max_size is None:
            needed_bytes = _total(needed).size
            max_size = min(MAX_BYTES, needed_bytes + max(MIN_SPARE_BYTES, needed_bytes // 2))
        excess = _total(files).size - max_size
        chosen = []
        for file in sorted(files, key=lambda file: (not _is_unfinished(file), file in needed)):
            if file.used < oldest_lease and (excess > 0 or _is_unfinished(file)):
                chosen.append(file)
                excess -= file.size
        deleted: list[CachedFile] = []
        for start in range(0, len(chosen), _DELETIONS_AT_ONCE):
            with deleting():
                deleted += filter(_delete_if_unused, chosen[start : start + _DELETIONS_AT_ONCE])
        _remove_empty_folders(oldest_lease)
    return _total(deleted), _total(set(files) - set(deleted))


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


def _total(files: Collection[CachedFile]) -> Usage:
    return Usage(len(files), sum(file.size for file in files))


def chosen_size() -> int | None:
    """The size that MSMODELS_CACHE_SIZE gives the cache, in the place of the default rule."""
    text = os.environ.get("MSMODELS_CACHE_SIZE")
    try:
        return TypeAdapter(ByteSize).validate_python(text) if text else None
    except ValidationError:
        raise InputError(f"MSMODELS_CACHE_SIZE cannot be {text!r}. Write it like 500MB or 50GB.") from None


@contextmanager
def using_cache(run: str, job: object) -> Iterator[Path]:
    """Hold a lease while a run works, and prune the cache at its end. Yields the lease."""
    size = chosen_size()
    with lease(run) as held:
        began, finished = held.stat().st_mtime_ns, False
        try:
            yield held
            finished = True
        finally:
            # A full or read-only cache must not hide the run's own result or error.
            with suppress(OSError):
                # A run that fails at once must not take the place of the job's last good one.
                _job_file([job, finished]).write_text(str(began))
                if finished:
                    _job_file([job, False]).unlink(missing_ok=True)
                if not isinstance(sys.exception(), KeyboardInterrupt):
                    prune(size, recent_jobs_last=True)


def ensure_lease(run: str | None) -> None:
    """A user's own flow has no lease for its run, so its process takes one for the rest of its life."""
    if not (run and (home() / _LEASES / run).exists()):
        _lease_for_process(home())


@cache
def _lease_for_process(folder: Path) -> None:
    stack = ExitStack()
    stack.enter_context(using_cache(str(uuid.uuid4()), sys.argv[0]))
    # The process may have moved to another cache by the time it ends.
    stack.callback(os.environ.update, MSMODELS_HOME=str(folder))
    atexit.register(stack.close)


def _job_file(job: object) -> Path:
    return home() / _JOBS / fingerprint(job)[:32]


def _recent_periods() -> list[tuple[int, int]]:
    """When the recent jobs last ran. The files of older jobs are deleted."""
    jobs = []
    for path in home().glob(f"{_JOBS}/[0-9a-f]*"):
        with suppress(OSError, ValueError):
            jobs.append((path.stat().st_mtime_ns, int(path.read_text()), path))
    jobs.sort(reverse=True)
    for *_, path in jobs[RECENT_JOBS:]:
        path.unlink(missing_ok=True)
    return [(began, ended) for ended, began, _ in jobs[:RECENT_JOBS]]
