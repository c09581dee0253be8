import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from skimage import data, draw

from msmodels import InputError
from msmodels.flows.combine import combine
from msmodels.flows.reproduce import reproduce
from msmodels.flows.reproduce_settings import CombineSettings, ReproduceSettings
from tests.toy_data import write_discs, write_stripes

CURVES = {*"abcdef", "best-scale", "mean-scale", "selected-scale", "concatenated", "e-all-data"}


def digits(folder):
    labels = np.arange(24, dtype=np.uint8) % 2
    images = np.random.default_rng(0).integers(0, 60, (24, 12, 12), np.uint8)
    images[labels == 0, 5:7], images[labels == 1, :, 5:7] = 255, 255
    (folder / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 24, 12, 12) + images.tobytes())
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 24) + labels.tobytes())


def textures(folder):
    for name, picture in (("D1", data.brick()), ("D2", data.grass())):
        Image.fromarray(picture[:144, :144]).save(folder / f"{name}.gif")


def shapes(folder):
    for number in range(6):
        for name, corners in (("triangle", 3), ("star", 10)):
            turns = np.linspace(0, 2 * np.pi, corners, endpoint=False) + number
            radii = (20 + number) * (1 - 0.6 * (np.arange(corners) % 2) * (name == "star"))
            inside = draw.polygon2mask((64, 64), 32 + (radii * [np.sin(turns), np.cos(turns)]).T)
            Image.fromarray(inside).save(folder / f"{name}-{number}.png")


def colon(folder):
    write_stripes(folder / "train", range(3))
    write_stripes(folder / "test", range(3, 6))


def flowers(folder):
    write_discs(folder, range(6))
    for path in (folder / "masks").iterdir():
        Image.fromarray(np.where(Image.open(path), 1, 3).astype(np.uint8)).save(path)


def run(name, folder, **more):
    reproduce(ReproduceSettings(name=name, data=folder, out=folder / "run", repeats=1, **more))
    assert "the paper" in (folder / "run/report.html").read_text("utf-8")
    return pd.read_parquet(folder / "run/metrics.parquet")


@pytest.mark.parametrize(("write", "sizes"), [(digits, 8), (textures, 6), (shapes, 4), (colon, 3)])
@pytest.mark.integration
def test_learning_curves(write, sizes, tmp_path, prefect_api):
    write(tmp_path)
    metrics = run(write.__name__, tmp_path)
    assert set(metrics["method"]) >= CURVES
    assert (metrics["n_train"].min(), metrics["n_train"].max()) == (4, 2 * sizes)
    final = metrics[metrics["n_train"] == 2 * sizes].set_index("method")["value"]
    assert final[list("abcdef")].max() > 0.8
    assert metrics["within_image"].all() == (write is textures)


@pytest.mark.integration
def test_horses(tmp_path, prefect_api):
    write_discs(tmp_path, range(6))
    metrics = run("horses", tmp_path, stacking={"rounds": 10, "hard_labels": True, "lattice_radius": 2})
    scores = metrics.pivot(index="method", columns="metric", values="value")
    assert set(scores.index) == {"adaboost", "mssl", "mssl-shift"}
    assert scores.at["mssl-shift", "overlap"] > 0.8


@pytest.mark.integration
def test_flowers(tmp_path, prefect_api):
    flowers(tmp_path)
    scores = run("flowers", tmp_path, stacking={"rounds": 10}).pivot(
        index="method", columns="metric", values="value"
    )
    assert scores.shape == (4, 6)
    assert scores.at["crf", "overlap"] > 0.8


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("horses", 3, "has 3 images with masks. The experiment needs 4"),
        ("flowers", 0, "no folder called images"),
    ],
)
def test_data_that_cannot_support_a_protocol_say_why(name, count, message, tmp_path):
    write_discs(tmp_path, range(count))
    with pytest.raises(InputError, match=message):
        ReproduceSettings(name=name, data=tmp_path, out=tmp_path / "run").check()


def test_own_matrices_take_their_scales_from_their_names_and_show_their_geometry(tmp_path, prefect_api):
    rng, labels = np.random.default_rng(0), np.arange(18) % 2
    points = rng.normal(size=(18, 2)) + 9 * labels[:, None]
    np.save(tmp_path / "norm5_cost45.npy", cdist(points, points))
    np.save(tmp_path / "norm20_cost45.npy", rng.random((18, 18)) * (1 - np.eye(18)))
    pd.DataFrame({"label": np.array(["wing", "thigh"])[labels]}).to_csv(tmp_path / "labels.csv", index=False)

    matrices = sorted(tmp_path.glob("*.npy"))
    combine(
        CombineSettings(matrices=matrices, labels=tmp_path / "labels.csv", repeats=2, out=tmp_path / "run")
    )

    weights = pd.read_parquet(tmp_path / "run/weights.parquet").set_index("scale")
    assert weights.index.tolist() == [5, 20]
    assert weights.loc[5, ["asymmetry", "negative_eigenfraction"]].max() < 1e-5
    assert weights.loc[20, ["asymmetry", "negative_eigenfraction"]].min() > 0.1
    assert weights["alpha"].idxmax() == 5
    assert set(pd.read_parquet(tmp_path / "run/metrics.parquet")["method"]) >= CURVES
