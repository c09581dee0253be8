"""How the steps of training are run.

Each pipeline writes its order of steps once, as calls to a `Runner`. An estimator's ``fit`` passes this one,
which calls each step directly. A flow passes one that runs each step as a cached Prefect task.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

from msmodels.imaging.image_set import ImageSet
from msmodels.progress import begin_step

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Value_co = TypeVar("Value_co", covariant=True)


class Lazy(Protocol[Value_co]):
    """A large result of a step, which a task may have moved to a file."""

    def load(self) -> Value_co: ...


@dataclass(frozen=True)
class InMemory(Generic[Value_co]):
    """A `Lazy` value as a step returns it."""

    value: Value_co

    def load(self) -> Value_co:
        return self.value


@dataclass(frozen=True)
class Runner:
    """Runs steps in this process, each on all the images at once. Every step takes ``n_jobs``."""

    n_jobs: int | None = None

    def __call__(
        self, step: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        begin_step(step.__name__.replace("_", " "))
        kwargs["n_jobs"] = self.n_jobs
        return step(*args, **kwargs)

    def map(self, step: Callable[..., Result], items: Iterable[Any], *args: Any) -> list[Result]:
        """Run the step on each item, with the other arguments the same."""
        return [self(step, item, *args) for item in items]

    def chain(self, step: Callable[..., Result], items: Iterable[Any], result: Result, *args: Any) -> Result:
        """Run the step on each item in turn, with the ``result`` of the one before."""
        for item in items:
            result = self(step, item, result, *args)
        return result

    def batches(self, images: ImageSet, pixels: float) -> list[ImageSet]:
        """The images, in batches of about so many ``pixels`` if this runner spreads its work over tasks."""
        return [images]

    def blocks(self, rows: range, size: int) -> list[range]:
        """The rows, in blocks of this ``size`` if this runner spreads its work over tasks."""
        return [rows]
