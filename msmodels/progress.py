"""A line on standard error that says how far a long call has got, in a notebook or on a terminal."""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")

SILENT_SECONDS = 2.0
_REFRESH_SECONDS = 0.5


@dataclass
class Status:
    step: str = ""
    count: str = ""

    def __rich__(self) -> str:
        return self.count


_status: ContextVar[Status] = ContextVar("progress")


@contextmanager
def showing_progress(title: str) -> Iterator[None]:
    """Show the line once this block has run for `SILENT_SECONDS`, and erase it at the end.

    It is plain text, since rich's displays need ipywidgets in a notebook.
    """
    if not _is_interactive():
        yield
        return
    with following_progress() as status:
        finished = threading.Event()
        drawing = threading.Thread(target=_draw, args=(title, status, finished), daemon=True)
        drawing.start()
        try:
            yield
        finally:
            finished.set()
            drawing.join()


@contextmanager
def following_progress() -> Iterator[Status]:
    """The status that this thread keeps up to date within the block."""
    token = _status.set(Status())
    try:
        yield _status.get()
    finally:
        _status.reset(token)


def begin_step(name: str) -> None:
    """Name what is being done now."""
    status = _status.get(Status())
    status.step, status.count = name, ""


def counted(items: Collection[Item], noun: str) -> Iterator[Item]:
    """The items, each of which is counted in the line as it is taken."""
    status = _status.get(Status())
    for number, item in enumerate(items, 1):
        status.count = f"{noun} {number:,} of {len(items):,}"
        yield item


def counting(noun: str, total: int, done: int = 0) -> Callable[[], None]:
    """A function by which any thread counts one more item in the line. A lone item is not counted."""
    status, numbers = _status.get(Status()), itertools.count(done)

    def advance() -> None:
        if total > 1:
            status.count = f"{noun} {next(numbers):,} of {total:,}"

    advance()
    return advance


def _is_interactive() -> bool:
    """Calls on other threads stay silent, or their lines would overwrite each other."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return watched and threading.current_thread() is threading.main_thread()


def _draw(title: str, status: Status, finished: threading.Event) -> None:
    start, width = time.monotonic(), 0
    finished.wait(SILENT_SECONDS)
    while not finished.is_set():
        parts = filter(None, [status.step, status.count, f"{time.monotonic() - start:.0f} s"])
        line = f"{title}: {', '.join(parts)}"
        width = max(width, len(line))
        print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
        finished.wait(_REFRESH_SECONDS)
    if width:
        print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
