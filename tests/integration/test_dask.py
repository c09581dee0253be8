import signal

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from msmodels import DissimilarityClassifier, MSSLSegmenter
from tests.integration.machines import NO_TELEMETRY, model_bytes
from tests.toy_scenes import scene, scenes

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


def test_workers_share_the_tiles_of_one_slide(machine, cluster):
    address, workers = cluster
    model = MSSLSegmenter.paper(scales=(2,), samples_per_image=500, n_estimators=5).fit(*scenes(range(3)))
    model.save(machine.folder / "model.msm")
    image = scene(7)[0]
    tifffile.imwrite(machine.folder / "slide.tif", np.tile(image, (91, 91, 1)), tile=(512, 512))
    machine.run("predict", "model.msm", "slide.tif", "--out", "out", "--dask", address, TEST_TRIPWIRE=None)
    expected = model.predict([np.tile(image, (3, 3, 1))])[0][64:128, 64:128]
    mask = np.asarray(Image.open(machine.folder / "out/masks/slide.png"))
    np.testing.assert_array_equal(mask[64:-64, 64:-64], np.tile(expected, (89, 89)))
    assert all("predict tiles" in worker.log.read_text() for worker in workers)

    tiles, labels = [image[:32, :32], image[:32, 32:], image[32:, :32], image[32:, 32:]], list("abab")
    classifier = DissimilarityClassifier(["layout"]).fit(tiles, labels)
    classifier.save(machine.folder / "tiles.msm")
    mapping = ("--map", "--tile", 64, "--overlap", 0, "--out", "map", "--dask", address)
    machine.run("predict", "tiles.msm", "slide.tif", *mapping, TEST_TRIPWIRE=None)
    found = pd.read_csv(machine.folder / "map/tiles.csv")
    assert len(found) == 91 * 91
    np.testing.assert_allclose(found["p(a)"], classifier.predict_proba([image])[0, 0], atol=1e-3)
