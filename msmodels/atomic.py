"""Files that appear whole or not at all."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_PREFIX = ".partial-"

_WAITS_FOR_OPEN_FILES = (0.1, 0.4, 1.5) if sys.platform == "win32" else ()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path with the same ending, which takes the place of ``path`` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        with writing(path):
            yield partial
            move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Windows cannot move or replace an open file, and readers and virus scanners open files for a moment."""
    for seconds in _WAITS_FOR_OPEN_FILES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, names no file. In this block it names ``path``."""
    try:
        yield
    except OSError as error:
        if error.filename and not error.filename2:  # A failed copy names its source first.
            raise
        reason = os.strerror(error.errno) if error.errno else f"The disk may be full ({error})"
        if isinstance(error, PermissionError):
            reason += " (the file may be open in another program)"
        raise OSError(error.errno, reason, str(path)) from error
