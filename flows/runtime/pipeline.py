"""The `pipeline` decorator, which makes a Prefect flow of a function that takes one settings object."""

import functools
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar, get_type_hints
from uuid import UUID

from prefect import Flow, get_client, get_run_logger
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import temporary_settings
from prefect.states import Completed, Crashed
from prefect.task_runners import ThreadPoolTaskRunner

from msmodels.errors import InputError
from msmodels.flows.cli.arguments import build_settings
from msmodels.flows.runtime.problems import failed_on, hide_tracebacks_of_bad_input
from msmodels.flows.settings import FlowSettings
from msmodels.reading.finding.formats import printable
from msmodels.tasks import FLOW_VERSION
from msmodels.tasks.outputs.run_folder import contracts_table
from msmodels.tasks.reports.artifacts import progress_artifact, publish_table
from msmodels.tasks.runtime.pruning import killed_runs, using_cache
from msmodels.tasks.runtime.server.access import login_settings
from msmodels.tasks.runtime.server.startup import prepare_prefect
from msmodels.tasks.runtime.task_log import new_task_log

Settings = TypeVar("Settings", bound=FlowSettings)
Result = TypeVar("Result")

# Each task spreads its own work over the cores. A second task uses them while the first waits.
TASKS_AT_ONCE = 2
MAX_ITEMS_SHOWN = 100

_MADE_UP_NAME = re.compile("[A-Za-z]+-[A-Za-z]+")

prepare_prefect()
hide_tracebacks_of_bad_input()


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
        model = get_type_hints(function).get("settings", FlowSettings)

        @functools.wraps(function)
        def run(settings: Any) -> Any:
            _report_killed_runs()
            try:
                # Prefect would validate before the run has begun, when no artifact can say what is wrong.
                if isinstance(settings, Mapping):
                    settings = build_settings(model, {}, settings)
                _name_run(printable(settings.title))
                settings.check()
                if reason := settings.idle():
                    return Completed(name="Idle", message=reason, data=reason)
                result = _run(function, settings, job=[name, settings.subject])
            except InputError as error:
                return failed_on(error, model, settings)
            get_run_logger().info("%s", printable(str(result)))
            return result

        runner: Any = ThreadPoolTaskRunner(max_workers=TASKS_AT_ONCE)
        return _Pipeline(
            run, name, FLOW_VERSION, task_runner=runner, validate_parameters=False, persist_result=False
        )

    return decorate


def _name_run(title: str) -> None:
    """A name that someone may have typed stays. If Prefect may have made it up, the title is added."""
    context = FlowRunContext.get()
    assert context
    run = context.flow_run
    assert run
    if context.flow and context.flow.flow_run_name:
        return
    if run.auto_scheduled or not run.deployment_id:
        context.client.set_flow_run_name(run.id, title)
    elif _MADE_UP_NAME.fullmatch(run.name):
        context.client.set_flow_run_name(run.id, f"{run.name}: {title}")


def _run(function: Callable[[Settings], Result], settings: Settings, job: object) -> Result:
    with new_task_log() as task_log, progress_artifact(task_log.progress):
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
