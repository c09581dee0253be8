"""Real processes on loopback: the installed commands, and one Prefect server that all tests share."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.toy_data import write_discs, write_stripes

PATIENCE = 300


class Machine:
    """Starts commands in one folder and environment, and ends whatever they leave running."""

    def __init__(self, folder, **environment):
        self.folder, self.processes = folder, []
        self.addresses, self.tripwire = folder / "addresses.log", folder / "tripwire"
        paths = [Path(__file__).with_name("site"), *filter(None, [os.environ.get("PYTHONPATH")])]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
        self.environment = inherited | {
            "MSMODELS_HOME": str(folder / "cache"),
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "TEST_ADDRESSES": str(self.addresses),
            "TEST_TRIPWIRE": str(self.tripwire),
            **environment,
        }

    def start(self, program, *arguments, **environment):
        """A variable set to None is removed. What the command prints is in the file ``.log``."""
        log = self.folder / f"{len(self.processes)}-{program}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [Path(sys.executable).with_name(program), *map(str, arguments)],
                cwd=self.folder,
                env={name: value for name, value in (self.environment | environment).items() if value},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def run(self, *arguments, code=0, **environment):
        return self.finish(self.start("msmodels", *arguments, **environment), code)

    def finish(self, process, code=0):
        assert process.wait(PATIENCE) == code, process.log.read_text()
        return process.log.read_text()

    def survivors(self):
        """The processes that ours have left behind, known by the environment that they inherited."""
        import psutil

        return [
            process
            for process in psutil.process_iter(["environ", "status"])
            if (process.info["environ"] or {}).get("TEST_ADDRESSES") == str(self.addresses)
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def addresses_used(self, kind):
        lines = self.addresses.read_text().splitlines() if self.addresses.exists() else []
        return {line for line in lines if line.startswith(kind)}

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if outcome := condition():
                    return outcome
            time.sleep(0.5)
        pytest.fail(f"Gave up after {PATIENCE} seconds.")


# The product must turn telemetry off by itself, so the commands do not inherit that from this process.
OURS = ("PREFECT_", "MSMODELS_", "DO_NOT_TRACK", "GX_")
# Prefect's own commands never import msmodels.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


@contextmanager
def tidy(machine):
    import psutil

    try:
        yield machine
    finally:
        for process in machine.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in machine.processes:
            process.wait()
    assert not machine.addresses_used("outside")


class Server:
    def __init__(self, machine):
        port = machine.free_port()
        self.ui, self.api = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port}/api"
        machine.start(
            *("prefect", "server", "start", "--host", "127.0.0.1", "--port", port),
            PREFECT_SERVER_UI_STATIC_DIRECTORY=str(machine.folder / "ui"),
            PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
            **NO_TELEMETRY,
        )
        machine.wait_until(lambda: httpx.get(f"{self.api}/health", trust_env=False).is_success)
        self.environment = {"PREFECT_API_URL": self.api, "PREFECT_HOME": str(machine.folder)}

    def find(self, kind, **filters):
        response = httpx.post(f"{self.api}/{kind}/filter", json=filters, timeout=60, trust_env=False)
        return response.raise_for_status().json()

    def runs_named(self, name):
        return self.find("flow_runs", flow_runs={"name": {"any_": [name]}}, sort="START_TIME_ASC")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with tidy(Machine(folder, PREFECT_HOME=str(folder))) as machine:
        yield Server(machine)


@pytest.fixture
def machine(tmp_path, server):
    """Its commands report to the shared server. Every test that uses it also checks for outside addresses."""
    with tidy(Machine(tmp_path, **server.environment)) as machine:
        yield machine


@pytest.fixture(scope="session")
def no_telemetry():
    return NO_TELEMETRY


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """The arguments that train each kind of model on a few small pictures."""
    folder = tmp_path_factory.mktemp("data")
    return {
        "classifier": ("train", "classifier", write_stripes(folder / "stripes", range(12))),
        "segmenter": ("train", "segmenter", *write_discs(folder / "discs", range(6))),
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
