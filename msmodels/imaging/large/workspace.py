"""A folder for the work on one large image, so that it can resume after a kill, and be shared by machines."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from msmodels.model_file.archive import read_archive, write_archive
from msmodels.progress import counted, counting

Result = TypeVar("Result")

Spread = Callable[[Callable[[Any], object], Sequence[Sequence[Any]]], object]
"""Calls a function on each item of each batch, in any process that sees the folder."""


@dataclass(frozen=True)
class Workspace:
    """The ``folder`` belongs to one image and one model."""

    folder: Path
    spread: Spread | None = None


_current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


def current_workspace() -> Workspace | None:
    return _current.get()


@contextmanager
def working_in(workspace: Workspace) -> Iterator[None]:
    token = _current.set(workspace)
    try:
        yield
    finally:
        _current.reset(token)


def resumable_map(function: Callable[[int], Result], count: int, name: str) -> list[Result]:
    """``function`` of each number below ``count``. Any workspace keeps the results, which are records.

    ``name`` is what the line of progress calls each.
    """
    if (workspace := current_workspace()) is None:
        return list(map(function, counted(range(count), name)))
    paths = [workspace.folder / f"{name}-{number}.npz" for number in range(count)]

    def keep(number: int) -> None:
        write_archive(function(number), paths[number])

    missing = [number for number, path in enumerate(paths) if not path.exists()]
    if workspace.spread:
        workspace.spread(keep, [[number] for number in missing])
    else:
        advance = counting(name, count, count - len(missing))
        for number in missing:
            keep(number)
            advance()
    return [read_archive(path, max_bytes=math.inf) for path in paths]
