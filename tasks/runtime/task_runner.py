"""The runner that flows pass to the library's training pipelines."""

from collections.abc import Callable, Iterable
from typing import Any

from msmodels.imaging.image_set import ImageSet
from msmodels.runner import Result, Runner
from msmodels.tasks.runtime.task import CachedTask


class TaskRunner(Runner):
    """Runs each step as the task of the same name, which adds storage and a contract to it."""

    def __init__(self, *tasks: CachedTask[..., Any]) -> None:
        self._tasks = {task.function.__name__: task for task in tasks}

    def extended(self, *tasks: CachedTask[..., Any]) -> "TaskRunner":
        """A runner that also has these tasks."""
        return TaskRunner(*self._tasks.values(), *tasks)

    def __call__(self, step: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        return self._tasks[step.__name__](*args, **kwargs)

    def map(self, step: Callable[..., Result], items: Iterable[Any], *args: Any) -> list[Result]:
        return self._tasks[step.__name__].map(items, *args)

    def chain(self, step: Callable[..., Result], items: Iterable[Any], result: Result, *args: Any) -> Result:
        return self._tasks[step.__name__].chain(items, result, *args)

    def batches(self, images: ImageSet, pixels: float) -> list[ImageSet]:
        return list(images.batches(pixels))

    def blocks(self, rows: range, size: int) -> list[range]:
        return [rows[start : start + size] for start in range(0, len(rows), size)]
