"""What ``msmodels api`` adds to a model's own time, and how it bears many requests."""

import json
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import MSMODELS, Rows, duration, table
from msmodels import DissimilarityClassifier, MSSLSegmenter
from msmodels.atomic import replacing
from msmodels.reading.images import read_image

TIMED_IMAGES = 100
CLIENTS = 16
REQUESTS_A_ROUND = 2_000
ROUNDS = 5

_TOKEN = "benchmark"


@dataclass(frozen=True)
class Api:
    process: psutil.Process
    port: int

    @contextmanager
    def client(self) -> Iterator[Callable[[Path], dict[str, Any]]]:
        """A function that posts a file, always over one connection."""
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:

            def post(file: Path) -> dict[str, Any]:
                headers = {"Authorization": f"Bearer {_TOKEN}"}
                connection.request("POST", f"/predict?name={file.name}", file.read_bytes(), headers)
                return json.load(connection.getresponse())

            yield post


@contextmanager
def serving(model: Path) -> Iterator[Api]:
    words, environment = (MSMODELS, "api", model, "--port", "0"), os.environ | {"MSMODELS_TOKEN": _TOKEN}
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Api(psutil.Process(process.pid), int(re.findall(r"\d+", process.stdout.readline())[-1]))
        finally:
            process.terminate()


def _classifier(folder: Path, **parameters: Any) -> DissimilarityClassifier:
    files = sorted(folder.glob("*/*"))
    labels = [file.parent.name for file in files]
    return DissimilarityClassifier(**parameters).fit(list(map(read_image, files)), labels)


def _segmenter(folder: Path) -> MSSLSegmenter:
    images, masks = (
        list(map(read_image, sorted((folder / name).iterdir())[:10])) for name in ("images", "masks")
    )
    return MSSLSegmenter().fit(images, [mask.pixels[..., 0] > 0 for mask in masks])


def _added(model: Any, files: list[Path]) -> dict[str, str]:
    with TemporaryDirectory() as scratch:
        model.save(saved := Path(scratch, "model.msm"))
        with serving(saved) as api, api.client() as post:
            times = []
            for file in islice(cycle(files[:: max(1, len(files) // TIMED_IMAGES)]), 3 * TIMED_IMAGES):
                start = time.perf_counter()
                picture, decoded = read_image(file), time.perf_counter()
                _, predicted = model.predict([picture]), time.perf_counter()
                assert post(file)["status"] == "ok"
                times.append(np.diff([start, decoded, predicted, time.perf_counter()]))
    decoding, own, served = np.transpose(times)
    cells = {"Decoding": decoding, "Model": own, "Request": served, "Added": served - own - decoding}
    return {name: duration(float(np.median(seconds))) for name, seconds in cells.items()}


@table("api-latency")
def latency(data: Path) -> Rows:
    """What the API adds to a prediction

    Medians of 300 test images. Each is decoded and predicted in Python, and then posted over an open
    connection. The request's time is the client's, and includes a segmenter's mask as a PNG file. The last
    column is the median of the differences, whose target is 2 ms. The segmenter learns from 10 images.
    """
    for name, size in (("steel", "200×200"), ("eurosat", "64×64")):
        model, files = _classifier(data / name / "train"), sorted((data / name).glob("test/*/*"))
        yield {"Work": f"Classifying {name}, {size}"} | _added(model, files)
    model, files = _segmenter(data / "horses-150/train"), sorted(data.glob("horses-150/test/images/*"))
    yield {"Work": "Segmenting horses, 150×100"} | _added(model, files)


@table("api-load")
def load(data: Path) -> Rows:
    """10,000 requests from 16 clients

    Each client posts a steel image as soon as its last is answered, on the same two cores. Halfway through
    each round, the model's file is replaced by another classifier's. Memory is all that the server holds.
    """
    files = sorted(data.glob("steel/test/*/*"))
    with TemporaryDirectory() as scratch:
        models = [Path(scratch, f"{seed}.msm") for seed in range(2)]
        for seed, path in enumerate(models):
            _classifier(data / "steel/train", random_state=seed).save(path)
        with serving(served := Path(shutil.copy(models[0], Path(scratch, "model.msm")))) as api:

            def client(numbers: range) -> list[tuple[str, float]]:
                results = []
                with api.client() as post:
                    for number in numbers:
                        if number % REQUESTS_A_ROUND == REQUESTS_A_ROUND // 2:
                            with replacing(served) as partial:
                                shutil.copyfile(models[1 - number // REQUESTS_A_ROUND % 2], partial)
                        start = time.perf_counter()
                        results.append(
                            (post(files[number % len(files)])["status"], time.perf_counter() - start)
                        )
                return results

            for first in range(0, ROUNDS * REQUESTS_A_ROUND, REQUESTS_A_ROUND):
                numbers, start = range(first, first + REQUESTS_A_ROUND), time.perf_counter()
                with ThreadPoolExecutor(CLIENTS) as pool:
                    parts = pool.map(client, [numbers[own::CLIENTS] for own in range(CLIENTS)])
                    statuses, seconds = zip(*(result for part in parts for result in part), strict=True)
                yield {
                    "Requests": f"{numbers.stop:,}",
                    "Errors": len(statuses) - Counter(statuses)["ok"],
                    "A second": round(len(numbers) / (time.perf_counter() - start)),
                    "Median": duration(float(np.median(seconds))),
                    "99th percentile": duration(float(np.quantile(seconds, 0.99))),
                    "Memory": f"{api.process.memory_info().rss / 1e6:,.0f} MB",
                }
