"""The API's answers are those of ``predict``, and its refusals say why."""

import asyncio
import base64
import gzip
import io
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pytest
import tifffile
from fastapi.testclient import TestClient
from PIL import Image

from msmodels import DissimilarityClassifier, InstanceSegmenter, MSSLSegmenter
from msmodels.flows.api.app import create_app
from msmodels.flows.api.served_model import ModelWatcher
from msmodels.flows.api.settings import ApiSettings
from msmodels.flows.cli import main, parse
from msmodels.flows.cli.arguments import build_settings
from msmodels.flows.cli.predict import options_from
from msmodels.home import home
from msmodels.output_marker import file_digest
from msmodels.tasks.operations.model_registry import IN_USE, Event, ModelRegistry
from msmodels.tasks.prediction.classifier import ClassifierModel
from tests.toy_data import write_stripes
from tests.toy_objects import QUICK, many_touching, touching

ADDRESS, TOKEN = "http://127.0.0.1:8000", {"Authorization": "Bearer secret"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of each kind, and a picture for each."""
    folder = tmp_path_factory.mktemp("api")
    files = sorted(write_stripes(folder / "stripes", range(5)).glob("*/*.png"))
    stripes, labels = [np.asarray(Image.open(file)) for file in files], [file.parent.name for file in files]
    for name, names in (("classifier", labels), ("renamed", list(map(str.upper, labels)))):
        DissimilarityClassifier("pixels", shift=0).fit(stripes, names).save(folder / name)
    images, masks = many_touching(range(3))
    MSSLSegmenter(n_stages=1, **QUICK).fit(images, [mask > 0 for mask in masks]).save(folder / "segmenter")
    InstanceSegmenter(n_stages=1, **QUICK).fit(images, masks).save(folder / "instances")
    Image.fromarray(stripes[0]).save(folder / "stripes.png")
    Image.fromarray(np.hstack(stripes[3:7])).save(folder / "mosaic.png")
    Image.fromarray(touching(10)[0]).save(folder / "balls.png")
    Image.fromarray(np.zeros((48, 48), np.uint8)).save(folder / "black.png")
    Image.fromarray(np.tri(48, dtype=bool)).save(folder / "region.png")
    return folder


@pytest.fixture
def stripes(folder):
    return (folder / "stripes.png").read_bytes()


def app_for(*words):
    flags = parse(["api", *map(str, words)])
    del flags["_command"], flags["config"]
    settings = build_settings(ApiSettings, flags)
    watcher = ModelWatcher(settings.model_file, options_from(settings))
    return create_app(watcher, settings, "secret", home())


def client_for(*words):
    return TestClient(app_for(*words), ADDRESS, headers=TOKEN)


def assert_same_rows(rows, file):
    expected = pd.read_csv(file).drop(columns="path")
    found = pd.read_csv(io.StringIO(pd.DataFrame(rows, columns=expected.columns).to_csv(index=False)))
    assert all(list(row) == list(expected) for row in rows)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "image", "flags"),
    [
        ("classifier", "stripes.png", ""),
        ("classifier", "mosaic.png", "--map"),
        ("segmenter", "balls.png", "--probabilities --region region.png"),
        ("segmenter", "balls.png", "--split --outlines --pixel-size 2um"),
        ("instances", "balls.png", ""),
        ("instances", "black.png", ""),
    ],
)
def test_an_answer_holds_what_predict_writes(folder, tmp_path, monkeypatch, model, image, flags):
    monkeypatch.chdir(folder)
    assert main(["predict", model, image, "--out", str(tmp_path), *flags.split()]) == 0

    client, content = client_for(model, *flags.split()), (folder / image).read_bytes()
    client.post("/predict?name=earlier.png", content=content)
    response = client.post("/predict", params={"name": f"line/{image}"}, content=content)

    answer = json.loads(response.content, parse_constant=pytest.fail)
    assert (answer.pop("path"), answer.pop("version")) == (f"line/{image}", None)
    assert answer.pop("model") == file_digest(folder / model)[:12]
    files = {name: base64.b64decode(text) for name, text in answer.pop("files", {}).items()}
    assert files == {f"{path.parent.name}/{path.name}": path.read_bytes() for path in tmp_path.glob("*/*")}
    tables = answer.pop("tables", {}) | {"predictions.csv": [answer]}
    assert set(tables) == {path.name for path in tmp_path.glob("*.csv")}
    for name, rows in tables.items():
        assert_same_rows(rows, tmp_path / name)


@pytest.mark.parametrize("fault", ["cut short", "too large", "no image"])
def test_an_image_is_refused_in_the_words_of_predict(folder, stripes, tmp_path, fault):
    path = tmp_path / "a.png"
    Image.new("L", (900, 900)).save(path)
    path.write_bytes({"cut short": stripes[:200], "no image": b"text"}.get(fault, path.read_bytes()))
    assert main(["predict", str(folder / "classifier"), str(path), "--out", str(tmp_path / "out")]) == 1

    response = client_for(folder / "classifier").post("/predict?name=a.png", content=path.read_bytes())

    assert response.status_code == 422
    assert pd.read_csv(tmp_path / "out/predictions.csv")["status"].tolist() == [
        str(tmp_path / "a.png") + response.json()["status"].removeprefix("a.png")
    ]


def test_one_of_several_images_must_be_chosen(folder):
    frames = [np.asarray(Image.open(folder / f"stripes/{name}/0.png")) for name in ("narrow", "wide")]
    tifffile.imwrite(file := io.BytesIO(), np.stack(frames), imagej=True, metadata={"axes": "TYX"})
    client = client_for(folder / "classifier")

    def post(query):
        return client.post(f"/predict{query}", content=file.getvalue()).json()

    assert "holds 2 images" in post("")["status"]
    assert [post(f"?part={part}")["label"] for part in ("t0", "t1")] == ["narrow", "wide"]


@pytest.mark.parametrize(
    ("flags", "changes", "code", "words"),
    [
        ("", {"headers": {"Authorization": ""}}, 401, "Bearer TOKEN"),
        ("", {"headers": {"Authorization": "Bearer sécret".encode()}}, 401, "wrong"),
        ("", {"headers": {"Origin": "https://site.invalid"}}, 403, "only its own pages"),
        ("", {"content": b""}, 400, "empty"),
        ("", {"params": {"name": "a/.."}}, 400, "file's name"),
        ("", {"content": None, "files": {"file": b"image"}}, 415, "--data-binary"),
        ("--max-megabytes 0.0001", {}, 413, "--max-megabytes"),
        ("--max-megabytes 0.0001", {"content": iter([bytes(60)] * 2)}, 413, "--max-megabytes"),
        ("", {"content": gzip.compress(b"a volume")}, 422, "?name="),
        ("--max-pixels 1000", {}, 422, "1,024 pixels, and the limit is 1,000"),
    ],
)
def test_a_bad_request_is_told_why(folder, stripes, flags, changes, code, words):
    client = client_for(folder / "classifier", *flags.split())

    response = client.post("/predict", **{"content": stripes} | changes)

    assert (response.status_code, words in response.text) == (code, True)
    assert not any(path.is_file() for path in home().rglob("*"))


def test_only_the_health_check_answers_without_the_token(folder):
    client = TestClient(app_for(folder / "classifier"), ADDRESS)
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/model").status_code == 401


@pytest.mark.parametrize(("error", "code"), [(MemoryError(), 503), (RuntimeError("a bug"), 500)])
def test_a_failure_stops_no_later_request(folder, stripes, monkeypatch, error, code):
    def fail(*arguments):
        raise error

    client = client_for(folder / "classifier", "--max-requests", 1)
    with monkeypatch.context() as patch:
        patch.setattr(ClassifierModel, "predict", fail)
        assert client.post("/predict", content=stripes).status_code == code
    assert client.post("/predict", content=stripes).status_code == 200


def test_a_full_queue_answers_503_and_a_stalled_upload_leaves_it(folder, stripes, monkeypatch):
    monkeypatch.setattr("msmodels.flows.api.uploads.SECONDS_WITHOUT_DATA", 0.2)
    transport = httpx.ASGITransport(app_for(folder / "classifier", "--max-requests", 1))

    async def codes():
        async with httpx.AsyncClient(transport=transport, base_url=ADDRESS, headers=TOKEN) as client:
            during = []

            async def stalling():
                with monkeypatch.context() as patch:  # The others must not depend on the machine's speed.
                    patch.setattr("msmodels.flows.api.uploads.SECONDS_WITHOUT_DATA", 60)
                    yield stripes[:10]
                    during.extend(
                        [await client.post("/predict", content=stripes), await client.get("/health")]
                    )
                yield stripes[10:20]
                await asyncio.Event().wait()

            stalled = await client.post("/predict", content=stalling())
            after = await client.post("/predict", content=stripes)
            return [response.status_code for response in (*during, stalled, after)]

    assert asyncio.run(codes()) == [503, 200, 408, 200]


def promote(registry, model):
    version = registry.next_version()
    (place := registry.version_folder(version)).mkdir(parents=True)
    for name in IN_USE:
        shutil.copyfile(model, place / name)
    registry.record(Event("promoted", version, file_digest(model), "A reason.", "data"))


def test_promotions_and_rollbacks_take_effect_at_once_and_drop_no_request(folder, stripes, tmp_path):
    promote(registry := ModelRegistry(tmp_path, "retrain classifier"), folder / "classifier")
    first, second = (1, "narrow"), (2, "NARROW")
    finished = threading.Event()

    with client_for(tmp_path) as client, ThreadPoolExecutor() as pool:

        def ask():
            answer = client.post("/predict", content=stripes).json()
            return answer["version"], answer["label"]

        def keep_asking():
            return {ask() for _ in iter(finished.is_set, True)}

        others = [pool.submit(keep_asking) for _ in range(2)]
        try:
            promote(registry, folder / "renamed")
            assert ask() == second
            assert main(["rollback", str(tmp_path)]) == 0
            assert ask() == first
        finally:
            finished.set()
        assert set.union(*(other.result() for other in others)) <= {first, second}


def test_a_damaged_or_missing_file_leaves_the_model_in_use(folder, stripes, tmp_path):
    client = client_for(model := shutil.copyfile(folder / "classifier", tmp_path / "model.msm"))
    for spoil in (lambda: model.write_text("half a file"), model.unlink):
        spoil()
        assert client.post("/predict", content=stripes).json()["label"] == "narrow"
        assert "stays in use" in client.get("/model").json()["status"]

    shutil.copyfile(folder / "renamed", model)
    assert client.get("/model").json() == {"model": file_digest(model)[:12], "version": None, "status": "ok"}
