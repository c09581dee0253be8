"""Who gets into the servers and clusters that we start. All are this test's own, on loopback."""

import json
import sqlite3
import stat
from contextlib import closing

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.integration.machines import Machine, Server, tidy

pytestmark = pytest.mark.integration

MANY_PATHS = """
import sys
from msmodels.flows.model_settings import PredictSettings
from msmodels.flows.runtime.pipeline import pipeline

count = pipeline("count")(lambda settings: len(settings.inputs))
settings = PredictSettings(model=sys.argv[1], inputs=[sys.argv[2]] * 9000, out="many")
print(count.with_options(retries=0)(settings))
"""
OWN_FLOW = """
import httpx
import msmodels.tasks.ingest
from prefect import flow, get_client, task

@flow
def own():
    task(lambda: None, name="step")()
    url = f"{get_client().api_url}flows/filter"
    return [httpx.post(url, headers=h, trust_env=False).status_code for h in ({}, {"Host": "other.invalid"})]

print("answers", own(), own())
"""


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A machine with no server configured, and with a proxy at which nothing listens."""
    folder, proxy = tmp_path_factory.mktemp("alone"), f"http://127.0.0.1:{Machine.free_port()}"
    (folder / "prefect").mkdir(mode=0o755)
    proxied = {"HTTP_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "intranet", "no_proxy": None}
    with tidy(Machine(folder, PREFECT_HOME=str(folder / "prefect"), **proxied)) as machine:
        yield machine


@pytest.fixture(scope="module")
def served(alone):
    serving = alone.serve("--port", port := alone.free_port())
    password = (alone.folder / "prefect/msmodels/password").read_text()
    assert password not in serving.log.read_text()
    return Server(port, password)


def test_the_password_and_the_database_are_for_their_owner_alone(alone, served):
    for name in ("msmodels/password", "prefect.db"):
        assert stat.S_IMODE((alone.folder / "prefect" / name).stat().st_mode) == 0o600
    assert not any(served.password in " ".join(process.cmdline()) for process in alone.survivors())


def test_a_request_needs_the_password_our_host_and_our_origin(served):
    def status(auth=served.auth, **headers):
        url = f"{served.api}/flows/filter"
        return httpx.post(url, content="{}", auth=auth, headers=headers, trust_env=False).status_code

    assert [status(), status(Origin=served.ui), status(Host="localhost:9")] == [200] * 3
    assert [status(None), status(("msmodels", "wrong"))] == [401] * 2
    assert {status(Origin=origin) for origin in ("http://other.invalid", "null", "http://127.0.0.1")} == {403}
    assert {status(Host=host) for host in ("other.invalid", "127.0.0.1.other.invalid")} == {403}


def test_a_websocket_needs_the_password_and_our_origin(served):
    def greeting(origin, token):
        url = f"{served.api.replace('http', 'ws')}/events/out"
        with connect(url, origin=origin, subprotocols=["prefect"], proxy=None) as socket:
            socket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(socket.recv())["type"]

    assert greeting(served.ui, served.password) == "auth_success"
    with pytest.raises(ConnectionClosed):
        greeting(served.ui, None)
    with pytest.raises(InvalidStatus, match="403"):
        greeting("http://other.invalid", served.password)


def test_a_command_and_its_workers_need_no_password_and_anyone_else_is_told_so(alone, served, training):
    command = (*training["classifier"], "--out", "run", "--dask", "local")
    assert "Traceback" not in alone.run(*command, PREFECT_API_URL=served.api)
    assert served.find("flow_runs", flow_runs={"name": {"any_": ["stripes → run"]}})
    other = {"PREFECT_API_URL": served.api, "PREFECT_HOME": str(alone.folder / "other")}
    for password, fault in ((None, "wants a password"), ("a:b", "refuses the password")):
        printed = alone.run(*command, code=1, PREFECT_API_AUTH_STRING=password, **other)
        assert fault in printed
        assert "Traceback" not in printed

    image = next(training["classifier"][2].rglob("*.png"))
    script = alone.start("python", "-c", MANY_PATHS, "run", image, PREFECT_API_URL=served.api)
    assert "9000" in alone.finish(script).splitlines()


def test_the_temporary_server_of_a_users_own_flow_is_closed_too(alone):
    home = alone.folder / "own"
    printed = alone.finish(alone.start("python", "-c", OWN_FLOW, PREFECT_HOME=str(home)))
    assert "answers [401, 403] [401, 403]" in printed
    assert "Traceback" not in printed
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        assert database.execute("select state_name from task_run").fetchall() == [("Completed",)] * 2


def test_a_local_cluster_needs_its_key_and_serves_no_page():
    from distributed import Client

    from msmodels.flows.runtime.cluster import _local_cluster

    with _local_cluster() as cluster, Client(cluster) as client:
        workers = client.scheduler_info()["workers"]
        nannies = [worker["nanny"] for worker in workers.values()]
        assert all(
            each.startswith("tls://127.0.0.1") for each in (cluster.scheduler_address, *workers, *nannies)
        )
        ports = [worker["services"]["dashboard"] for worker in workers.values()]
        for port in (cluster.scheduler.http_server.port, *ports):
            for page in ("health", "metrics", "info/main/workers.html"):
                assert httpx.get(f"http://127.0.0.1:{port}/{page}", trust_env=False).status_code == 404
