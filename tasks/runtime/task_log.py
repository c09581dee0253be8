"""What a run has done so far: its tasks, their times, and the contracts they met."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    RenderableColumn,
    SpinnerColumn,
    TimeElapsedColumn,
)

from msmodels.data_contracts.contract import Verdict
from msmodels.tasks.runtime.run_progress import RunProgress


@dataclass
class TaskEntry:
    """All the calls of one task. It counts as cached only if every one was."""

    name: str
    cached: bool = True
    verdicts: list[Verdict] = field(default_factory=list)
    finished_seconds: float = 0.0
    running_since: float | None = None

    @property
    def seconds(self) -> float:
        """Includes the call under way, so that the report can list itself."""
        running = 0.0 if self.running_since is None else time.perf_counter() - self.running_since
        return self.finished_seconds + running


@dataclass
class TaskLog:
    progress: RunProgress = field(default_factory=RunProgress)
    tasks: dict[str, TaskEntry] = field(default_factory=dict)

    @contextmanager
    def timing(self, name: str) -> Iterator[TaskEntry]:
        entry = self.tasks.setdefault(name, TaskEntry(name))
        entry.running_since = time.perf_counter()
        yield entry
        entry.finished_seconds, entry.running_since = entry.seconds, None


_current: ContextVar[TaskLog] = ContextVar("task_log")


def current_task_log() -> TaskLog:
    """The running flow's log. In a user's own flow that keeps none, a throwaway one."""
    return _current.get(TaskLog())


def expect(tasks: Iterable[str]) -> None:
    """Name the tasks that the running flow has yet to call, so that its progress covers the whole run."""
    current_task_log().progress.expect(tasks)


@contextmanager
def new_task_log(progress: RunProgress | None = None) -> Iterator[TaskLog]:
    token = _current.set(TaskLog(progress or RunProgress()))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def progress_bar(detail: RenderableType = "") -> Progress:
    """A bar that shows on a terminal only, and leaves nothing behind."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(
        *columns, RenderableColumn(detail), console=console, transient=True, disable=not console.is_terminal
    )
