import signal

import pytest

from tests.integration.machines import NO_TELEMETRY, model_bytes

pytestmark = pytest.mark.integration


@pytest.fixture
def cluster(machine):
    """A scheduler's address, and its two workers. They know neither the cache nor the Prefect server."""
    port = machine.free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    machine.start("dask", "scheduler", "--port", port, *loopback)
    unaware = {"MSMODELS_HOME": None, "PREFECT_API_URL": None, **NO_TELEMETRY}
    workers = [
        machine.start("dask", "worker", address, "--nthreads", 1, "--no-nanny", *loopback, **unaware)
        for _ in range(2)
    ]
    machine.wait_until(lambda: all("Registered to" in worker.log.read_text() for worker in workers))
    return address, workers


def test_a_cluster_gives_the_same_models_as_threads_though_a_worker_dies(
    machine, cluster, training, undisturbed
):
    address, workers = cluster

    def train(kind):
        machine.run(*training[kind], "--out", kind, "--dask", address, TEST_TRIPWIRE=None)
        assert model_bytes(machine.folder / kind) == model_bytes(undisturbed[kind])

    train("segmenter")
    machine.tripwire.write_text("SIGKILL any")
    train("classifier")
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}


def test_a_local_cluster_predicts_as_threads_do_and_leaves_no_process(
    machine, command, training, undisturbed
):
    predict = ("predict", undisturbed["segmenter"], training["segmenter"][2], "--objects", "--out")
    machine.run(*predict, "dask", "--dask", "local")
    machine.wait_until(lambda: not machine.survivors())
    command(*predict, machine.folder / "threads")
    dask, threads = (
        {path.name: path.read_bytes() for path in (machine.folder / name).rglob("[!.]*.*")}
        for name in ("dask", "threads")
    )
    assert {"predictions.csv", "objects.csv", "5.png"} <= set(dask)
    assert dask == threads
