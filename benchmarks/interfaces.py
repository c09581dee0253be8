"""What the command line and the flows add to the library's own time, and how long commands take to start."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
from PIL import Image

from benchmarks.harness import MSMODELS, Installation, Rows, Timing, duration, table, timed, timed_command

CROPS_OF_A_TEXTURE = 300
CROP_SIDE = 256
STREET_CROPS = 280
STREET_MARGIN = 32

_SECONDS_BETWEEN_POLLS = 0.5


@dataclass(frozen=True)
class Training:
    """With nothing held out, so that every interface reads, fits once and saves."""

    name: str
    kind: str
    paths: dict[str, Path]

    @property
    def command(self) -> tuple[str | Path, ...]:
        return "train", self.kind, *self.paths.values(), "--holdout", "0"

    @property
    def deployment(self) -> tuple[str, dict[str, Any]]:
        return f"train-{self.kind}", {name: str(path) for name, path in self.paths.items()} | {"holdout": 0}

    def in_python(self, out: Path) -> Timing[str]:
        return _script("plain_training", out / "python.msm", *self.paths.values())


@dataclass(frozen=True)
class Prediction:
    name: str
    model: Path
    images: Path

    @property
    def command(self) -> tuple[str | Path, ...]:
        return "predict", self.model, self.images

    @property
    def deployment(self) -> tuple[str, dict[str, Any]]:
        return "predict", {"model": str(self.model), "inputs": [str(self.images)]}

    def in_python(self, out: Path) -> Timing[str]:
        return _script("plain_prediction", self.model, self.images, out / "python")


Job = Training | Prediction


def _script(name: str, *paths: Path) -> Timing[str]:
    return timed_command(sys.executable, "-m", f"benchmarks.{name}", *paths, cwd=Path(__file__).parents[1])


def run_deployment(installation: Installation, job: Job, out: Path) -> None:
    flow, settings = job.deployment
    settings |= {"out": str(out)}
    user, _, password = (installation.folder / "prefect/msmodels/password").read_text().partition(":")
    with httpx.Client(
        base_url=installation.api or "", auth=(user, password), trust_env=False, timeout=60
    ) as client:
        deployment = client.get(f"deployments/name/{flow}/{flow}-on-demand").json()
        route = f"deployments/{deployment['id']}/create_flow_run"
        run = client.post(route, json={"parameters": {"settings": settings}}).raise_for_status().json()
        while run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING"):
            time.sleep(_SECONDS_BETWEEN_POLLS)
            run = client.get(f"flow_runs/{run['id']}").json()
    if run["state_type"] != "COMPLETED":
        raise RuntimeError(run["state"]["message"])


@contextmanager
def serving(folder: Path) -> Iterator[Installation]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    words, environment = (MSMODELS, "serve", "--port", str(port)), Installation(folder).environment()
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as serve:
        try:
            assert serve.stdout
            serve.stdout.readline()  # It prints the UI's address when it is ready.
            yield Installation(folder, f"http://127.0.0.1:{port}/api")
        finally:
            serve.terminate()


def compared(jobs: Sequence[Job], folder: Path) -> Rows:
    with serving(folder) as served:
        for number, job in enumerate(jobs):
            yield _row(job, served, folder / f"job-{number}")


def _row(job: Job, served: Installation, out: Path) -> dict[str, Any]:
    served.empty_cache()
    python = job.in_python(out)
    command = served.run(*job.command, "--out", out / "command")
    again = served.run(*job.command, "--out", out / "command") if isinstance(job, Training) else None
    served.empty_cache()
    flow = timed(lambda: run_deployment(served, job, out / "flow"))
    return {
        "job": job.name,
        "Python": python,
        "command": f"{command} ({command.seconds / python.seconds - 1:+.0%})",
        "served flow": f"{flow} ({flow.seconds / python.seconds - 1:+.0%})",
    } | ({"identical rerun": again.time} if again else {})


def texture_crops(data: Path, folder: Path, count: int) -> Training:
    rng, textures = np.random.default_rng(0), sorted((data / "brodatz").glob("*.gif"))
    for path in textures:
        (folder / path.stem).mkdir(parents=True)
        texture = Image.open(path).convert("L")
        for number, (left, top) in enumerate(rng.integers(min(texture.size) - CROP_SIDE, size=(count, 2))):
            crop = texture.crop((left, top, left + CROP_SIDE, top + CROP_SIDE))
            crop.save(folder / path.stem / f"{number}.png", compress_level=1)
    return Training(f"Classifier, {count * len(textures):,} texture crops", "classifier", {"data": folder})


def street_crops(data: Path, folder: Path, count: int) -> Training:
    rng, paths = np.random.default_rng(0), {name: folder / name for name in ("images", "masks")}
    scenes = list(zip(*(sorted((data / "camvid/train" / name).iterdir()) for name in paths), strict=True))
    for number, (left, top) in enumerate(rng.integers(STREET_MARGIN, size=(count, 2))):
        for source, target in zip(scenes[number % len(scenes)], paths.values(), strict=True):
            target.mkdir(parents=True, exist_ok=True)
            image = Image.open(source)
            right, bottom = np.add(image.size, (left, top)) - STREET_MARGIN
            image.crop((left, top, right, bottom)).save(target / f"{number}.png", compress_level=1)
    return Training(f"Segmenter, {count} street crops", "segmenter", paths)


def _compile_kernels(data: Path, folder: Path) -> None:
    for job in (street_crops(data, folder / "few streets", 4), texture_crops(data, folder / "few crops", 2)):
        job.in_python(folder / job.kind)


@table("interfaces-long")
def long_jobs(data: Path) -> Rows:
    """Training for two minutes through each interface

    Reading PNG crops of Brodatz textures (256 × 256) or of camvid (448 × 328), fitting once and saving, in a
    new process with an empty cache and compiled kernels. The command and the flow report to a running server,
    check contracts and write a report. The flow is timed from its submission. The target is within 15% of
    Python.
    """
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _compile_kernels(data, folder)
        textures = texture_crops(data, folder / "textures", CROPS_OF_A_TEXTURE)
        yield from compared([textures, street_crops(data, folder / "streets", STREET_CROPS)], folder)


@table("interfaces-short")
def short_jobs(data: Path) -> Rows:
    """Shorter training

    Measured in the same way, on a tenth of those crops and on digits. Here the fixed cost of a flow shows.
    """
    digits = {"data": data / "mnist/t10k-images-idx3-ubyte.gz"}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _compile_kernels(data, folder)
        jobs = [
            texture_crops(data, folder / "textures", CROPS_OF_A_TEXTURE // 10),
            street_crops(data, folder / "streets", STREET_CROPS // 10),
            Training("Classifier, 10,000 digits", "classifier", digits),
        ]
        yield from compared(jobs, folder)


@table("interfaces-predict")
def predictions(data: Path) -> Rows:
    """Predicting through each interface

    Reading such crops, predicting, and writing a table or masks. Each model is trained on the smaller set.
    """
    with TemporaryDirectory() as scratch:
        folder, jobs = Path(scratch), []
        for crops, count in ((texture_crops, 10), (street_crops, 24)):
            sets = [crops(data, folder / f"{crops.__name__}-{size}", size) for size in (count, 10 * count)]
            sets[0].in_python(trained := folder / sets[0].kind)
            jobs += [
                Prediction(one.name, trained / "python.msm", next(iter(one.paths.values()))) for one in sets
            ]
            jobs[-2].in_python(trained)
        yield from compared(jobs, folder)


@table("interfaces-fixed")
def fixed_costs(data: Path) -> Rows:
    """Small jobs beside the imports that they need

    A classifier of 18 steel images, with no server running, compiled kernels and an existing Prefect
    database. Each command takes turns with its imports, and the quickest of three runs counts. CPU time
    includes the temporary server's.
    """
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for source in sorted((data / "steel/more").iterdir())[:3]:
            (target := folder / "data" / source.name).mkdir(parents=True)
            for picture in sorted(source.iterdir())[:6]:
                shutil.copy(picture, target)
        alone, train = Installation(folder), ("train", "classifier", folder / "data", "--out", folder / "run")
        alone.run(*train)

        def cold() -> Timing[str]:
            shutil.rmtree(folder / "cache")
            return alone.run(*train)

        predict = partial(alone.run, "predict", folder / "run", picture, "--out", folder / "predicted")
        for name, command, modules, target_ratio in (
            ("`train`", cold, "prefect, great_expectations", "1.5×"),
            ("The same, all cached", partial(alone.run, *train), "prefect, great_expectations", "1×"),
            ("`predict`, one image", predict, "numpy, numba, cv2", "3×"),
        ):
            importing = partial(
                timed_command, sys.executable, "-c", f"import {modules}", env=alone.environment()
            )
            runs = zip(*((command(), importing()) for _ in range(3)), strict=True)
            own, imports = (min(each, key=lambda run: run.seconds) for each in runs)
            yield {
                "Command": name,
                "Time": own.time,
                "CPU time": duration(own.cpu_seconds),
                "Imports": f"`{modules}`",
                "Their time": imports.time,
                "Ratio": f"{own.seconds / imports.seconds:.2f}×",
                "Target": target_ratio,
            }


@table("interfaces-start")
def starting(data: Path) -> Rows:
    """Starting up

    With no server running. The first demo compiles every kernel and creates Prefect's database. Predictions
    are of one of the demo's pictures. The idle run finds nothing new among all its tiles.
    """
    from msmodels.tasks.demo_pictures import SCENES, TILES

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone, demo, kernels = Installation(folder), folder / "demo", str(folder / "kernels")

        def row(name: str, target: str, *words: str | Path, repeats: int = 3) -> dict[str, Any]:
            timing = alone.run(*words, repeats=repeats, NUMBA_CACHE_DIR=kernels)
            return {"command": name, "time": timing.time, "memory": timing.memory, "target": target}

        yield row("`--help`", "0.5 s", "--help")
        yield row("The first `demo`", "90 s", "demo", "--out", demo, repeats=1)
        yield row("The same `demo` again", "", "demo", "--out", demo, repeats=1)
        for kind, pictures in (("classifier", demo / TILES), ("segmenter", demo / SCENES / "test/images")):
            picture = min(pictures.rglob("*.png"))
            yield row(f"`predict`, {kind}", "4 s", "predict", demo / kind, picture, "--out", folder / kind)
        score = ("score", demo / "classifier", demo / TILES, "--out", folder / "scores", "--settle", "0")
        alone.run(*score, NUMBA_CACHE_DIR=kernels)
        yield row("An idle `score`", "", *score)
