"""A function run as a Prefect task, and cached on the content of everything it depends on."""

from __future__ import annotations

import functools
import inspect
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.runtime import flow_run
from prefect.states import Completed, State

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.data_contracts.contract import ContractError, collecting_verdicts
from msmodels.errors import InputError
from msmodels.home import home, keep_private
from msmodels.tasks.runtime.fingerprint import code_digest, fingerprint, records_digest
from msmodels.tasks.runtime.outcomes import Outcome, results_folder, reusable_outcome
from msmodels.tasks.runtime.pruning import ensure_lease
from msmodels.tasks.runtime.server.startup import prepare_prefect
from msmodels.tasks.runtime.store import Ref, put_value, unless_present
from msmodels.tasks.runtime.task_log import current_task_log, progress_bar
from msmodels.threads import serial_blas, sharing_cores

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_DELAYS = [1.0, 5.0]

_only_from_cache = ContextVar("only_from_cache", default=False)

prepare_prefect()


class NotCached(Exception):
    """Within `only_from_cache`, a task would have to be computed."""


@contextmanager
def only_from_cache() -> Iterator[None]:
    """In this block tasks run without Prefect. A cached one gives its stored result, or raises `NotCached`.

    The caller holds a lease on the cache.
    """
    token = _only_from_cache.set(True)
    try:
        yield
    finally:
        _only_from_cache.reset(token)


class Call:
    """A task with its arguments. It is no dataclass, so that Prefect does not search it for futures."""

    def __init__(self, task: CachedTask[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], title: str):
        self.task, self.title = task, title
        self.bound = inspect.signature(task.function).bind(*args, **kwargs)
        self.bound.apply_defaults()
        self.home, self.code = home(), code_digest(task.function)
        identity = [task.name, self.code, records_digest(), self.bound.arguments]
        self.key = fingerprint(identity) if task.cached else ""

    def check_worker(self) -> None:
        """A worker with other code would store its result under a key that promises ours."""
        if code_digest(self.task.function) != self.code:
            raise InputError(
                "A Dask worker has other versions of Python, msmodels or its libraries than this machine. "
                "Install the same everywhere, and restart the workers."
            )
        if home() != self.home:
            raise InputError(
                f"A Dask worker now serves a run whose MSMODELS_HOME is {home()}, not {self.home}. "
                "Runs that share a cluster must share their cache."
            )


class CachedTask(Generic[Arguments, Result]):
    """See `task`."""

    def __init__(self, function: Callable[Arguments, Result], name: str, cached: bool) -> None:
        self.function, self.name, self.cached = function, name, cached
        functools.update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        call = Call(self, args, kwargs, self.name)
        return self._gather(lambda prefect_task: [_state_of(call, prefect_task)], 1)[0]

    def map(self, items: Iterable[Any], *args: Any, **kwargs: Any) -> list[Result]:
        """Call the task on each item, with the other arguments the same, on the flow's task runner."""
        calls = [Call(self, (item, *args), kwargs, title) for item, title in self._titled(items)]

        def states(prefect_task: Task[..., str]) -> Iterator[State[str]]:
            for future in [prefect_task.submit(call) for call in calls]:
                future.result(raise_on_failure=False)  # Unlike `wait`, it raises if Dask lost the task.
                yield future.state

        def stored(prefect_task: Task[..., str]) -> Iterator[State[str]]:
            return (_state_of(call, prefect_task) for call in calls)

        return self._gather(stored if _only_from_cache.get() else states, len(calls))

    def chain(self, items: Iterable[Any], result: Result, *args: Any) -> Result:
        """Call the task on each item in turn, with the ``result`` of the one before."""
        titled = self._titled(items)

        def states(prefect_task: Task[..., str]) -> Iterator[State[str]]:
            latest = result
            for item, title in titled:
                yield (state := _state_of(Call(self, (item, latest, *args), {}, title), prefect_task))
                latest = Ref(state.result()).value().value

        return [result, *self._gather(states, len(titled))][-1]

    def _titled(self, items: Iterable[Any]) -> list[tuple[Any, str]]:
        items = list(items)
        return [
            (item, self.name + f" {number} of {len(items)}" * (len(items) > 1))
            for number, item in enumerate(items, 1)
        ]

    def _gather(self, run: Callable[[Task[..., str]], Iterable[State[str]]], count: int) -> list[Result]:
        if not _only_from_cache.get():
            ensure_lease(flow_run.id)
        values: list[Result] = []
        task_log = current_task_log()
        with task_log.timing(self.name) as entry, progress_bar() as bar:
            entry.cached &= self.cached
            task_log.progress.update(self.name, 0, count)
            for state in bar.track(run(self._prefect_task()), count, description=self.name):
                outcome = Ref(state.result()).value()
                entry.cached &= state.name == "Cached"
                entry.verdicts += outcome.verdicts
                values.append(outcome.value)
                task_log.progress.update(self.name, len(values), count)
        return values

    def _prefect_task(self) -> Task[..., str]:
        """Made for each use, because where results are kept depends on the environment at that time."""
        caching: dict[str, Any] = {"cache_key_fn": _cache_key, "on_completion": [_publish_record]}
        return Task(
            _execute,
            name=self.name,
            description=self.function.__doc__,
            task_run_name="{call.title}",
            persist_result=self.cached,
            result_storage=results_folder(),
            result_serializer="json",
            retries=len(RETRY_DELAYS),
            retry_delay_seconds=RETRY_DELAYS,
            retry_condition_fn=_is_transient,
            **(caching if self.cached else {"cache_policy": NO_CACHE}),
        )


def task(
    name: str, *, cached: bool = True
) -> Callable[[Callable[Arguments, Result]], CachedTask[Arguments, Result]]:
    """Make a function a task, which appears as ``name`` in the Prefect UI and in a run's manifest.

    Arguments and results are small: `Ref`s, JSON values, short arrays and records of these. Arguments may
    also be any dataclass or pydantic model. The cache key covers every argument, so pass only the settings
    that the task reads. It also covers the source of msmodels, the user's own packages that the function
    imports, and the libraries' versions. A task checks its contracts before it returns, so only valid
    results are cached.
    """
    return lambda function: CachedTask(function, name, cached)


def _execute(call: Call) -> str:
    call.check_worker()
    try:
        with serial_blas(), sharing_cores(), collecting_verdicts() as verdicts:
            value = call.task.function(*call.bound.args, **call.bound.kwargs)
    except ContractError as error:
        raise ContractError(f"The {call.task.name} task broke its contract.", *error.problems) from None
    return put_value(Outcome(call.key, value, verdicts)).name


def _state_of(call: Call, prefect_task: Task[..., str]) -> State[str]:
    if not _only_from_cache.get():
        return prefect_task(call, return_state=True)
    if not call.task.cached:
        return Completed(data=_execute(call))
    if stored := reusable_outcome(call.key):
        return Completed(name="Cached", data=stored.name)
    raise NotCached(call.title)


def _cache_key(context: TaskRunContext, parameters: dict[str, Any]) -> str:
    """Prefect trusts any record that it finds under a key, and writes new ones in place.

    So it gets the real key only for an intact record, and else a scratch key, whose file is renamed.
    """
    key: str = parameters["call"].key
    return key if reusable_outcome(key) else f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:16]}.{key}"


def _publish_record(task: Any, run: Any, state: Any) -> None:
    if state.name != "Cached":
        scratch = Path(state.data.metadata.storage_key)
        keep_private(scratch)
        final = scratch.with_name(scratch.suffix[1:])
        with unless_present(final.exists):
            scratch.replace(final)


def _is_transient(task: Any, run: Any, state: State[Any]) -> bool:
    """Input and output can fail once and work the next time. Bad data and bugs cannot."""
    error = state.result(raise_on_failure=False)
    return isinstance(error, OSError) and not isinstance(error, PermissionError)
