"""The Prefect server that a command reports to."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings

from msmodels.errors import InputError


@contextmanager
def prefect_server(meanwhile: Callable[[], object]) -> Iterator[None]:
    """The configured server or else a temporary one, which starts while ``meanwhile`` does its imports."""
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise InputError(
                    f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL."
                )
        yield
        return

    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    try:
        with ThreadPoolExecutor(1) as pool:
            started = pool.submit(_start, server.start)
            meanwhile()
            import_module("great_expectations")
            started.result()
        yield
    finally:
        server.stop()


def _start(start: Callable[[], None]) -> None:
    """Servers that start together would migrate the same database at once."""
    home = get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "msmodels-start.lock"):
        start()
