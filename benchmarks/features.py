"""Features of ``predict`` through each interface, on an input and on ten times as much."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile

from benchmarks.harness import Rows, duration, ratio, table, timed
from benchmarks.object_data import numbered
from msmodels import DissimilarityClassifier, InstanceSegmenter, load, measure
from msmodels.flows.cli import COMMANDS, main
from msmodels.reading.images import read_image
from msmodels.threads import thread_map


@dataclass(frozen=True)
class Feature:
    """``images`` gives so many times the smaller input. ``in_python`` takes the model and the files."""

    name: str
    model: Path
    extras: Sequence[str]
    images: Callable[[int], Sequence[np.ndarray]]
    in_python: Callable[[Any, list[Path]], object]

    def times(self, scale: int, folder: Path) -> dict[str, float]:
        (inputs := folder / "images").mkdir(parents=True)
        for number, image in enumerate(self.images(scale)):
            tifffile.imwrite(inputs / f"{number}.tif", image)
        flags, command = [f"--{extra}" for extra in self.extras], COMMANDS["predict"]
        settings = command.settings_model()(
            model=self.model, inputs=[inputs], out=folder / "flow", extras=dict.fromkeys(self.extras, True)
        )

        def as_command() -> None:
            with redirect_stdout(io.StringIO()):
                words = ["predict", self.model, inputs, "--out", folder / "command", *flags]
                assert main(list(map(str, words))) == 0

        interfaces = {
            "Python": lambda: self.in_python(load(self.model), sorted(inputs.iterdir())),
            "Command": as_command,
            "Flow": partial(command.load_flow(), settings),
        }
        # The first run of all also loads kernels and libraries.
        return {name: timed(work, 2 if scale == 1 else 1).cpu_seconds for name, work in interfaces.items()}


def _repeated(images: Sequence[np.ndarray], count: int, scale: int) -> list[np.ndarray]:
    return list(islice(cycle(images), count * scale))


def _mosaic(images: Sequence[np.ndarray], rows: int, columns: int, scale: int) -> list[np.ndarray]:
    tiles = cycle(images)
    down = 1 if scale == 1 else scale // 2
    return [np.vstack([np.hstack(list(islice(tiles, columns * scale // down))) for _ in range(rows * down)])]


def _classified(model: DissimilarityClassifier, files: list[Path]) -> object:
    return model.assess(thread_map(read_image, files)).to_frame()


def _mapped(model: DissimilarityClassifier, files: list[Path]) -> object:
    return [(found.to_frame(), found.areas(), found.mask) for found in map(model.map, files)]


def _measured(model: InstanceSegmenter, files: list[Path]) -> object:
    pictures = thread_map(read_image, files)
    return list(map(measure, model.predict(pictures), pictures))


def _features(data: Path, folder: Path) -> Iterator[Feature]:
    files, land = sorted(data.glob("eurosat/train/*/*")), folder / "land.msm"
    DissimilarityClassifier().fit(list(map(read_image, files)), [file.parent.name for file in files]).save(
        land
    )
    tiles = [read_image(file).pixels for file in sorted(data.glob("eurosat/test/*/*"))]
    yield Feature("Classifying 100 tiles", land, (), partial(_repeated, tiles, 100), _classified)
    yield Feature("`--map`, 256×256", land, ("map",), partial(_mosaic, tiles, 4, 4), _mapped)

    model, particles = (
        InstanceSegmenter(network_steps=0, n_stages=1, n_estimators=20, shift=0),
        folder / "particles.msm",
    )
    model.fit(*numbered(data, "particles", "train")[:2]).save(particles)
    scenes = numbered(data, "particles", "test").images
    yield Feature("Objects in 2 images", particles, (), partial(_repeated, scenes, 2), _measured)
    large = partial(_mosaic, scenes, 1, 2)
    yield Feature("Objects in 256×512", particles, (), large, _measured)
    yield Feature(
        "The same with `--outlines --overlays`", particles, ("outlines", "overlays"), large, _measured
    )


@table("interfaces-features")
def features(data: Path) -> Rows:
    """Predicting an input, and ten times as much

    CPU seconds for each, in a process that has already started, and their ratio, whose target is 12. The
    inputs are TIFF files of eurosat tiles, or of simulated particles for a small instance segmenter. Python
    reads, predicts and measures, and writes nothing. The flow's time leaves out its server's.
    """
    from msmodels.tasks.runtime.server.startup import prefect_server

    with TemporaryDirectory() as scratch, prefect_server(meanwhile=lambda: None):
        for number, feature in enumerate(_features(data, Path(scratch))):
            small, large = (feature.times(scale, Path(scratch, f"{number}-{scale}")) for scale in (1, 10))
            yield {"Work": feature.name} | {
                name: f"{duration(small[name])}, {duration(large[name])} ({ratio(large[name], small[name])})"
                for name in small
            }
