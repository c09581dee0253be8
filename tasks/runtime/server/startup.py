"""The Prefect server that a run reports to."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

import httpx
import prefect.context
from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.context import SettingsContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from msmodels.errors import InputError
from msmodels.tasks.runtime.server.access import (
    Login,
    bypass_proxies_on_loopback,
    chosen_password,
    login_settings,
    new_password,
    port_lock,
    stored_password,
)


@contextmanager
def prefect_server(meanwhile: Callable[[], object], ui_port: int | None = None) -> Iterator[None]:
    """The configured server or else one of our own, which starts while ``meanwhile`` does its imports.

    Given a ``ui_port``, our own is a full server, with the UI and the scheduler.
    """
    bypass_proxies_on_loopback()
    if get_current_settings().api.url:
        with temporary_settings(login_settings()):
            _check_configured_server()
            yield
    else:
        with _own_server(meanwhile, ui_port) as login, temporary_settings(login):
            yield


def prepare_prefect() -> None:
    """Give flows that are called from Python, a user's own among them, the same servers as commands."""
    bypass_proxies_on_loopback()
    settings = get_current_settings()
    if not settings.api.url and settings.server.ephemeral.enabled:
        from prefect.server.api.server import SubprocessASGIServer

        # Prefect's own temporary server is open to every user of the machine.
        SubprocessASGIServer._instances.setdefault(None, cast(Any, _TemporaryServer()))
    elif login := login_settings():
        prefect.context.GLOBAL_SETTINGS_CONTEXT = _context_with(login)


class _TemporaryServer:
    """Prefect calls `start` whenever it lacks a server. The server then lasts as long as the process."""

    server_process = "ours"  # Prefect only asserts that there is one.

    def __init__(self) -> None:
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._login: Login = {}

    @property
    def api_url(self) -> str:
        return self._login["api.url"]

    def start(self) -> None:
        with self._lock:
            if not self._login:
                self._login = self._stack.enter_context(_own_server(lambda: None, None))
                atexit.register(self.stop)
        SettingsContext.__var__.set(_context_with(self._login))

    def stop(self) -> None:
        self._login = {}
        self._stack.close()


def _context_with(updates: Login) -> SettingsContext:
    context = get_settings_context()
    return SettingsContext(profile=context.profile, settings=context.settings.copy_with_update(updates))


def _check_configured_server() -> None:
    api = get_current_settings().api
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPError as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            fault = "refuses the password" if api.auth_string or api.key else "wants a password"
            raise InputError(
                f"The Prefect server at {api.url} {fault}. "
                "Set PREFECT_API_AUTH_STRING to its password, or PREFECT_API_KEY for Prefect Cloud."
            ) from None
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"No Prefect server answers at {api.url} ({reason}). Start it, or unset PREFECT_API_URL."
        ) from None


@contextmanager
def _own_server(meanwhile: Callable[[], object], ui_port: int | None) -> Iterator[Login]:
    """Yields the settings with which to reach it."""
    with ExitStack() as stack:
        # Servers that start together would migrate the same database at once.
        with FileLock(get_current_settings().home / "msmodels-start.lock"), ExitStack() as starting:
            password = chosen_password() or (stored_password() if ui_port else new_password())
            url = starting.enter_context(_server_process(ui_port, password))
            if ui_port:
                starting.enter_context(FileLock(port_lock(ui_port)))
            login: Login = {"api.url": url, "api.auth_string": password}
            threading.Thread(target=_prepare_routes, args=(url, password), daemon=True).start()
            with temporary_settings(login):
                meanwhile()
            _wait_for(url)
            stack.push(starting.pop_all())
        # Logs and task states travel in the background, and need the server until they have arrived.
        stack.callback(EventsWorker.drain_all)
        stack.callback(APILogWorker.drain_all)
        yield login


@contextmanager
def _server_process(ui_port: int | None, password: str) -> Iterator[str]:
    """Its own session shields the server from Ctrl-C, so that an interrupted run can still report its end."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "msmodels.tasks.runtime.server.process", str(ui_port or 0)],
        env=_environment(ui_port) | {"PREFECT_SERVER_API_AUTH_STRING": password},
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
        # A schedule or a form may list thousands of files.
        "PREFECT_SERVER_API_MAX_PARAMETER_SIZE": "0",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # The default is inside the installed package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "ui"),
    }
    if ui_port is None:
        defaults |= {
            "PREFECT__SERVER_EPHEMERAL": "1",
            # Only the UI needs the catalogue of blocks, for which every plug-in of Prefect would be imported.
            "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        }
    return {**defaults, **os.environ, **settings.to_environment_variables(exclude_unset=True)}


def _prepare_routes(url: str, password: str) -> None:
    """The server builds its routes as a request passes them, which takes a second. This is the last one."""
    user, _, secret = password.partition(":")
    with suppress(httpx.HTTPError):
        httpx.get(f"{url}/hello", auth=(user, secret), timeout=None, trust_env=False)


def _wait_for(url: str) -> None:
    settings = get_current_settings()
    try:
        httpx.get(f"{url}/health", timeout=settings.server.ephemeral.startup_timeout_seconds, trust_env=False)
    except httpx.TransportError as error:
        raise InputError(
            f"The Prefect server did not start ({error}). Its database is in {settings.home}, "
            "and PREFECT_HOME moves it."
        ) from None
