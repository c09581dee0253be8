"""Real processes on loopback, and the Prefect server that they report to."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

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
        log = self.folder / f"{len(self.processes)}-{Path(program).name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [Path(sys.executable).parent / program, *map(str, arguments)],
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

    def serve(self, *arguments, **environment):
        process = self.start("msmodels", "serve", *arguments, **environment)
        self.wait_until(
            lambda: process.poll() is not None or "The Prefect UI is at" in process.log.read_text()
        )
        assert process.poll() is None, process.log.read_text()
        return process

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
    """A Prefect server, as its API shows it."""

    def __init__(self, port, password=None):
        self.password, self.auth = password, password and tuple(password.split(":", 1))
        self.ui, self.api = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port}/api"

    def find(self, kind, **filters):
        return self._post(f"{kind}/filter", **filters)

    def deployment(self, flow, name):
        (found,) = self.find(
            "deployments", flows={"name": {"any_": [flow]}}, deployments={"name": {"any_": [name]}}
        )
        return found

    def create_deployment(self, flow, name):
        return self._post("deployments/", name=name, flow_id=self._post("flows/", name=flow)["id"])

    def runs_of(self, deployment, *states):
        return self.find(
            "flow_runs",
            deployments={"id": {"any_": [deployment["id"]]}},
            flow_runs={"state": {"type": {"any_": states}}},
            sort="START_TIME_ASC",
        )

    def trigger(self, deployment, **parameters):
        self._post(f"deployments/{deployment['id']}/create_flow_run", parameters=parameters)

    def finished(self, deployment):
        """The runs that have ended, once there is one. All must have succeeded."""
        runs = Machine.wait_until(lambda: self.runs_of(deployment, "COMPLETED", "FAILED", "CRASHED"))
        assert all(run["state_type"] == "COMPLETED" for run in runs), [run["state"] for run in runs]
        return runs

    def artifacts(self, run):
        found = self.find("artifacts", artifacts={"flow_run_id": {"any_": [run["id"]]}})
        return {artifact["key"]: artifact for artifact in found}

    def _post(self, route, **body):
        """Prefect answers 503 while its database is busy, and expects clients to ask again."""

        def answer():
            url = f"{self.api}/{route}"
            response = httpx.post(url, json=body, auth=self.auth, timeout=60, trust_env=False)
            return response.status_code != 503 and response

        return Machine.wait_until(answer).raise_for_status().json()


def model_bytes(run):
    return (run / "model.msm").read_bytes()


def cached_stages(run):
    stages = json.loads((run / "manifest.json").read_text())["stages"]
    return {stage["name"] for stage in stages if stage["cached"]}
