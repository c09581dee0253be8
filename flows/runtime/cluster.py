"""A Dask cluster in the place of threads. Its workers share the client's cache and its Prefect server."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
import httpx
from distributed import Client, LocalCluster, Worker, WorkerPlugin
from prefect.context import FlowRunContext
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect_dask import DaskTaskRunner

from msmodels.errors import InputError
from msmodels.home import home
from msmodels.tasks.runtime.server.access import bypass_proxies_on_loopback

# Each task spreads its own work over the cores. A second worker uses them while the first waits.
LOCAL_WORKERS = 2
SECONDS_TO_CONNECT = 15
SECONDS_FOR_A_WORKER = 120


class SharedHome(WorkerPlugin):
    """Points every worker at the client's cache, also one that joins or restarts during the run."""

    name = "msmodels-home"

    def __init__(self) -> None:
        self.folder = str(home())

    def setup(self, worker: Worker) -> None:
        os.environ["MSMODELS_HOME"] = self.folder


@contextmanager
def on_cluster(address: str, lease: Path) -> Iterator[None]:
    """Send the running flow's mapped tasks to the scheduler at ``address``, or to a "local" one."""
    context = FlowRunContext.get()
    assert context
    api_url = str(context.client.api_url)
    with ExitStack() as stack:
        options: dict[str, object] = {"timeout": SECONDS_TO_CONNECT}
        if address == "local":
            cluster = stack.enter_context(_local_cluster())
            address, options["security"] = cluster.scheduler_address, cluster.security
        runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs=options))
        _prepare_workers(_connect(runner), lease, api_url)
        # Without an address in its settings, each worker would start a temporary server of its own.
        stack.enter_context(temporary_settings({PREFECT_API_URL: api_url}))
        # A flow's runner is fixed before its parameters are known, so the choice is made in its context.
        stack.enter_context(context.model_copy(update={"task_runner": runner}))
        yield


@contextmanager
def _local_cluster() -> Iterator[LocalCluster]:
    """Dask runs any code that reaches its ports, so they require a TLS key that is made for this run.

    Its HTTP ports cannot be closed, so they are given no routes.
    """
    no_routes: dict[str, list[str]] = {
        f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
    }
    with (
        dask.config.set(no_routes),
        LocalCluster(
            security=True,
            n_workers=LOCAL_WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # Mapped files count as a worker's memory, and would get it killed.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _connect(runner: DaskTaskRunner) -> Client:
    try:
        client = runner.client
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {runner.address}: {error}.") from None
    try:
        client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise InputError(f"The Dask scheduler at {runner.address} has no workers.") from None
    return client


def _prepare_workers(client: Client, lease: Path, api_url: str) -> None:
    try:
        problems = client.run(_worker_problem, lease, api_url)
    except ImportError as error:
        raise InputError(f"Install msmodels, with its dask extra, on every Dask worker: {error}.") from None
    if any(problems.values()):
        raise InputError(*(f"The Dask worker {name} {found}" for name, found in problems.items() if found))
    client.register_plugin(SharedHome())


def _worker_problem(lease: Path, api_url: str) -> str | None:
    if not lease.exists():
        return f"does not see {lease.parents[1]}. Put MSMODELS_HOME on a disk that all mount at one path."
    bypass_proxies_on_loopback()
    try:
        httpx.get(f"{api_url.rstrip('/')}/health", timeout=SECONDS_TO_CONNECT)
    except httpx.TransportError:
        return f"cannot reach the Prefect server at {api_url}. Set PREFECT_API_URL to one that all can."
    return None
