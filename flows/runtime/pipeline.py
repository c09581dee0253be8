"""The `pipeline` decorator, which makes a Prefect flow of a function that takes one settings object."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from prefect import Flow, get_client, get_run_logger
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import temporary_settings
from prefect.states import Completed, Crashed
from prefect.task_runners import ThreadPoolTaskRunner

from msmodels.errors import InputError
from msmodels.flows.settings import FlowSettings
from msmodels.reading.formats import printable
from msmodels.tasks import FLOW_VERSION
from msmodels.tasks.outputs.run_folder import contracts_table
from msmodels.tasks.reports.artifacts import progress_artifact, publish_sentences, publish_table
from msmodels.tasks.runtime.pruning import killed_runs, using_cache
from msmodels.tasks.runtime.server.access import login_settings
from msmodels.tasks.runtime.server.startup import prepare_prefect
from msmodels.tasks.runtime.task_log import new_task_log

Settings = TypeVar("Settings", bound=FlowSettings)
Result = TypeVar("Result")

# Each task spreads its own work over the cores. A second task uses them while the first waits.
TASKS_AT_ONCE = 2
MAX_ITEMS_SHOWN = 100

prepare_prefect()


class _Pipeline(Flow[..., Any]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        login = login_settings()
        with temporary_settings(login) if login else nullcontext():
            return super().__call__(*args, **kwargs)

    def with_options(self, **options: Any) -> Flow[..., Any]:
        changed = super().with_options(**options)
        changed.__class__ = _Pipeline
        return changed

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the UI shows of a run that no deployment started. Servers refuse more than 512 KiB."""
        return _shortened(super().serialize_parameters(parameters))


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(item) for name, item in value.items()}
    if isinstance(value, list) and len(value) > MAX_ITEMS_SHOWN:
        return [*value[:MAX_ITEMS_SHOWN], f"and {len(value) - MAX_ITEMS_SHOWN:,} more"]
    return value


def pipeline(name: str) -> Callable[[Callable[[Settings], Result]], Flow[[Settings], Result]]:
    """A Prefect flow that checks its settings, runs on threads or Dask, and shows its progress in the UI."""

    def decorate(function: Callable[[Settings], Result]) -> Flow[[Settings], Result]:
        @functools.wraps(function)
        def run(settings: Settings) -> Any:
            _report_killed_runs()
            with _problems_shown():
                settings.check()
                if reason := settings.idle():
                    return Completed(name="Idle", message=reason, data=reason)
                result = _run(function, settings, job=[name, settings.subject])
            get_run_logger().info("%s", printable(str(result)))
            return result

        runner: Any = ThreadPoolTaskRunner(max_workers=TASKS_AT_ONCE)
        return _Pipeline(
            run,
            name,
            FLOW_VERSION,
            flow_run_name=_run_name,
            task_runner=runner,
            persist_result=False,
        )

    return decorate


def _run_name() -> str:
    return printable(flow_run.parameters["settings"].title)


@contextmanager
def _problems_shown() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # Prefect sends the error to its server, as UTF-8.
        error.problems = error.args = tuple(map(printable, error.problems))
        publish_sentences("problems", list(error.problems), "Why the run stopped")
        raise


def _run(function: Callable[[Settings], Result], settings: Settings, job: object) -> Result:
    with progress_artifact() as show_progress, new_task_log(show_progress) as task_log:
        with using_cache(str(flow_run.id), job) as lease, _workers(settings.dask, lease):
            result = function(settings)
        publish_table("contracts", contracts_table(task_log), "Contracts that held")
    return result


def _workers(dask: str | None, lease: Path) -> AbstractContextManager[None]:
    if not dask:
        return nullcontext()
    from msmodels.flows.runtime.cluster import on_cluster

    return on_cluster(dask, lease)


def _report_killed_runs() -> None:
    """A killed run cannot say that it ended, and would show as running for ever."""
    for name in killed_runs():
        with get_client(sync_client=True) as client, suppress(ObjectNotFound, ValueError):
            if (state := client.read_flow_run(UUID(name)).state) and state.is_running():
                client.set_flow_run_state(name, Crashed(message="Its process was killed."))
