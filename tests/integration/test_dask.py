import signal

import pytest

pytestmark = pytest.mark.integration


def model(run):
    return (run / "model.msm").read_bytes()


@pytest.fixture
def cluster(machine, no_telemetry):
    """A scheduler's address, and its two workers. They are told of neither the cache nor the Prefect server."""
    port = machine.free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    machine.start("dask", "scheduler", "--port", port, *loopback)
    unaware = {"MSMODELS_HOME": None, "PREFECT_API_URL": None, **no_telemetry}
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
        assert model(machine.folder / kind) == model(undisturbed[kind])

    train("segmenter")
    machine.tripwire.write_text("SIGKILL any")
    train("classifier")
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}


def test_a_local_cluster_does_too_and_leaves_no_process(machine, training, undisturbed):
    machine.run(*training["classifier"], "--out", "run", "--dask", "local")
    assert model(machine.folder / "run") == model(undisturbed["classifier"])
    machine.wait_until(lambda: not machine.survivors())
