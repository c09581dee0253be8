"""One Prefect server and one pair of reference models, which all integration tests share."""

import httpx
import pytest

from msmodels.flows.cli import main
from tests.integration.machines import NO_TELEMETRY, Machine, Server, tidy
from tests.toy_data import write_discs, write_stripes


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with tidy(Machine(folder, PREFECT_HOME=str(folder))) as machine:
        server = Server(port := machine.free_port())
        machine.start(
            "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui", **NO_TELEMETRY
        )
        machine.wait_until(lambda: httpx.get(f"{server.api}/health", trust_env=False).is_success)
        server.environment = {"PREFECT_API_URL": server.api, "PREFECT_HOME": str(folder)}
        yield server


@pytest.fixture
def machine(tmp_path, server):
    """Its commands report to the shared server. Every test that uses it also checks for outside addresses."""
    with tidy(Machine(tmp_path, **server.environment)) as machine:
        yield machine


@pytest.fixture
def command(server, capsys):
    """Runs ``msmodels`` in this process, to save the time of its imports, and returns what it printed."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    def run(*arguments, code=0):
        capsys.readouterr()
        returned, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert returned == code, printed
        return printed.err if code else printed.out

    with temporary_settings({PREFECT_API_URL: server.api}):
        yield run
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """The arguments that train each kind of model on a few small pictures, enough for a single holdout."""
    folder = tmp_path_factory.mktemp("data")
    return {
        "classifier": ("train", "classifier", write_stripes(folder / "stripes", range(12))),
        "segmenter": ("train", "segmenter", *write_discs(folder / "discs", range(7))),
    }


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, server, training):
    """The run folder of each kind of model, from an empty cache, on threads."""
    folder = tmp_path_factory.mktemp("undisturbed")
    with tidy(Machine(folder, **server.environment)) as machine:
        runs = [machine.start("msmodels", *training[kind], "--out", kind) for kind in training]
        for run in runs:
            machine.finish(run)
    return {kind: folder / kind for kind in training}
