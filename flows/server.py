"""The Prefect server that a command reports to."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

import httpx
from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from msmodels.errors import InputError


@contextmanager
def prefect_server(meanwhile: Callable[[], object], ui_port: int | None = None) -> Iterator[None]:
    """The configured server or else one of our own, which starts while ``meanwhile`` does its imports.

    Given a ``ui_port``, our own is a full server, with the UI and the scheduler.
    """
    settings = get_current_settings()
    if url := settings.api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise InputError(
                    f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL."
                )
        yield
        return

    with ExitStack() as stack:
        # Servers that start together would migrate the same database at once.
        with FileLock(settings.home / "msmodels-start.lock"), ExitStack() as starting:
            url = starting.enter_context(_server_process(ui_port))
            meanwhile()
            if ui_port is None:
                import_module("great_expectations")
            _wait_for(url)
            stack.push(starting.pop_all())
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        # Logs and task states travel in the background, and need the server until they have arrived.
        stack.callback(EventsWorker.drain_all)
        stack.callback(APILogWorker.drain_all)
        yield


@contextmanager
def _server_process(ui_port: int | None) -> Iterator[str]:
    """In a session of its own it is spared Ctrl-C, so that an interrupted run can still report its end."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "msmodels.flows.server_process", str(ui_port or 0)],
        env=_environment(ui_port),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout
        try:
            if not (port := process.stdout.readline()):
                raise InputError(
                    f"Port {ui_port} is not free. Choose another with --port or, if a Prefect server has it, "
                    f"set PREFECT_API_URL=http://127.0.0.1:{ui_port}/api."
                )
            yield f"http://127.0.0.1:{int(port)}/api"
        finally:
            # Closing its input stops it. After Ctrl-C, leaving the block would not wait for that.
            process.communicate()


def _environment(ui_port: int | None) -> dict[str, str]:
    settings = get_current_settings()
    defaults = {
        "PREFECT__SERVER_FINAL": "1",
        # Prefect's default lets any web page that the user visits call the API.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # The default is inside the installed package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "ui"),
    }
    if ui_port is None:
        defaults["PREFECT__SERVER_EPHEMERAL"] = "1"
    return {**defaults, **os.environ, **settings.to_environment_variables(exclude_unset=True)}


def _wait_for(url: str) -> None:
    settings = get_current_settings()
    try:
        httpx.get(f"{url}/health", timeout=settings.server.ephemeral.startup_timeout_seconds, trust_env=False)
    except httpx.TransportError as error:
        raise InputError(
            f"The Prefect server did not start ({error}). Its database is in {settings.home}, "
            "and PREFECT_HOME moves it."
        ) from None
