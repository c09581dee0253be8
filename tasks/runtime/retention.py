"""Automatic pruning, which keeps the files of the latest run of each recent job, and a little more.

A job is a command on one data set or model. A cached file's time is that of its last use, so the files of a
run are known by when it began and ended. Each job has a record file: its text is the start, its time the end.
"""

import atexit
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from msmodels.errors import InputError
from msmodels.home import home
from msmodels.tasks.runtime.fingerprint import fingerprint
from msmodels.tasks.runtime.pruning import (
    CachedFile,
    clear_abandoned_leases,
    is_leased,
    lease,
    prune_in_order,
)

RECENT_JOBS = 8
MAX_BYTES = 20 * 10**9
MIN_SPARE_BYTES = 100 * 10**6
"""Older files, which serve a return to earlier settings, may take this or half as much as the jobs' files."""

_JOBS = "msmodels-runs"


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
                    prune_in_order(lambda files: _deletion_plan(files, size))


def ensure_lease(run: str | None) -> None:
    """A user's own flow has no lease for its run, so its process takes one for the rest of its life."""
    if not (run and is_leased(run)):
        _lease_for_process(home())


@cache
def _lease_for_process(folder: Path) -> None:
    stack = ExitStack()
    stack.enter_context(using_cache(str(uuid.uuid4()), sys.argv[0]))
    # The process may have moved to another cache by the time it ends.
    stack.callback(os.environ.update, MSMODELS_HOME=str(folder))
    atexit.register(stack.close)


def killed_runs() -> list[str]:
    """Forget the leases of killed runs, and return their names. Their files stay, for them to resume."""
    abandoned = clear_abandoned_leases()
    if abandoned:
        _job_file("killed").write_text(str(min(abandoned.values())))
    return list(abandoned)


def _job_file(job: object) -> Path:
    return home() / _JOBS / fingerprint(job)[:32]


def _deletion_plan(files: list[CachedFile], size: int | None) -> tuple[list[CachedFile], int]:
    """The files in the order in which they may go, and the size to shrink to."""
    periods = _recent_periods()
    needed = {file for file in files if any(began <= file.used <= ended for began, ended in periods)}
    if size is None:
        needed_bytes = sum(file.size for file in needed)
        size = min(MAX_BYTES, needed_bytes + max(MIN_SPARE_BYTES, needed_bytes // 2))
    return sorted(files, key=needed.__contains__), size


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
