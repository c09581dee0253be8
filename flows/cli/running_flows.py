"""Running a flow for a command. With no server configured, one is started only if there is work to do."""

import inspect
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from prefect.settings import get_current_settings, temporary_settings

from msmodels.flows.cli.quick_imports import collecting_no_garbage, deferring
from msmodels.flows.settings import FlowSettings
from msmodels.home import home
from msmodels.tasks.runtime.fingerprint import fingerprint, own_source_digest
from msmodels.tasks.runtime.server.startup import prefect_server


def run_flow(load_flow: Callable[[], Any], settings: FlowSettings) -> object:
    @collecting_no_garbage()
    def import_libraries() -> None:
        load_flow()
        import_module("great_expectations")

    with prefect_server(meanwhile=import_libraries):
        return load_flow()(settings)


def run_cached_flow(load_flow: Callable[[], Any], settings: FlowSettings) -> object:
    """`run_flow` for one that reads, calls cached tasks and reports. If all are cached, no server starts.

    Finding that out delays the server, so it is tried only where a marker shows a finished run like this one.
    """
    if get_current_settings().api.url or settings.dask:
        return run_flow(load_flow, settings)
    marker = home() / "results" / _rough_key(settings)
    result = (marker.exists() and _from_cache(load_flow, settings)) or run_flow(load_flow, settings)
    with suppress(OSError):
        marker.touch(0o600)
    return result


def _from_cache(load_flow: Callable[[], Any], settings: FlowSettings) -> object:
    """The flow's result, or None if that takes a server: for a task to compute, or for another attempt."""
    with temporary_settings({"server.ephemeral.enabled": False}):
        with collecting_no_garbage(), deferring("scipy.stats"):
            from msmodels.tasks.runtime.pruning import using_cache
            from msmodels.tasks.runtime.task import NotCached, only_from_cache
            from msmodels.tasks.runtime.task_log import new_task_log

            flow = load_flow()
        with (
            suppress(NotCached, OSError),
            only_from_cache(),
            new_task_log(),
            using_cache(str(uuid.uuid4()), [flow.name, settings.subject]),
        ):
            return inspect.unwrap(flow.fn)(settings)
    return None


def _rough_key(settings: FlowSettings) -> str:
    """It changes with the code and the settings, and when a file is added to the inputs or removed."""
    given = [value for name, value in settings if name != "out"]
    values = [one for value in given for one in (value if isinstance(value, tuple) else [value])]
    names = [sorted(files) for path in values if isinstance(path, Path) for _, _, files in os.walk(path)]
    return fingerprint([settings.command, own_source_digest(), ascii(given), names])
