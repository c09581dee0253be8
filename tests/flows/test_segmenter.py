import json
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from prefect import flow

from msmodels import InputError, MSSLSegmenter, load, record
from msmodels.data_contracts.contract import ContractError
from msmodels.flows.segmenter import fit, fit_tasks, score, train_segmenter
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.model_file.records import flatten
from msmodels.reading.settings import MaskReading
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training import pipeline, steps
from msmodels.stacking.unet import descent
from msmodels.tasks.ingest import ingest_masked
from msmodels.tasks.segmenter import segment
from tests.toy_data import write_discs

QUICK = {"stages": 2, "trees": 8, "samples_per_image": 200}
described = []


@record("tests.costly-brightness")
@dataclass(frozen=True)
class CostlyBrightness(PixelFeatures):
    costly = True

    def __call__(self, image, depth_spacing):
        described.append(image)
        return image


def settings_for(root, out, **others):
    given = {"images": root / "train/images", "masks": root / "train/masks", "out": out, "model": QUICK}
    return SegmenterSettings(**given | {"test": (root / "test/images", root / "test/masks")} | others)


def run(settings):
    """The names of the stages that were computed."""
    train_segmenter(settings)
    stages = json.loads((settings.out / "manifest.json").read_text())["stages"]
    return {stage["name"] for stage in stages if not stage["cached"]}


def read(folder):
    images, masks = (
        [np.asarray(Image.open(path)) for path in sorted(folder.glob(f"{kind}/*"))]
        for kind in ("images", "masks")
    )
    return images, [mask // 255 for mask in masks]


def ingested(folder):
    return ingest_masked(folder / "images", folder / "masks", MaskReading()).images


@pytest.fixture(scope="module")
def root(prefect_api, tmp_path_factory):
    """One cold run, in batches of two images, with its cache in ``home``."""
    root = tmp_path_factory.mktemp("segmenter")
    write_discs(root / "train", range(4))
    write_discs(root / "test", range(10, 12))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSMODELS_HOME", str(root / "home"))
        patch.setattr(pipeline, "_BATCH_PIXELS", (2048, 2048))
        patch.setattr(pipeline, "_FOLD_BLOCKS", 2)
        run(settings_for(root, root / "run"))
        (root / "again").write_text(json.dumps(sorted(run(settings_for(root, root / "rerun")))))
    return root


@pytest.mark.parametrize("stages", ["given", pytest.param("default", marks=pytest.mark.integration)])
def test_gives_the_model_of_the_estimator(root, tmp_path, stages):
    out = root / "run" if stages == "given" else tmp_path / "run"
    if stages == "default":
        run(settings_for(root, out, model={"trees": 8, "samples_per_image": 200, "network_steps": 3}))
    flowed = load(out / "model.msm")
    assert flowed.n_stages == (2 if stages == "given" else "auto")
    direct = MSSLSegmenter(**flowed.get_params()).fit(*read(root / "train"))
    arrays = [], []
    assert flatten(flowed.model_, arrays[0]) == flatten(direct.model_, arrays[1])
    np.testing.assert_equal(*arrays)


def test_an_identical_rerun_computes_only_ingest_and_the_report(root):
    assert json.loads((root / "again").read_text()) == ["ingest", "report"]
    assert (root / "run/model.msm").read_bytes() == (root / "rerun/model.msm").read_bytes()


def test_progress_expects_the_tasks_that_run(root):
    ran = {stage["name"] for stage in json.loads((root / "run/manifest.json").read_text())["stages"]}
    expected = set(fit_tasks(load(root / "run/model.msm")))
    assert ran - expected == {"ingest", "hold out", "segment", "shift test", "report"}
    assert expected - ran == {"network start", "network", "network vote"}  # The images are too small.


def test_publishes_the_held_out_scores_with_pictures(root):
    metrics = pd.read_parquet(root / "run/metrics.parquet").query("metric == 'overlap' and `class`.isna()")
    overlaps = metrics.query("split == 'test'").set_index("method")["value"]
    assert overlaps["mssl"] == pytest.approx(
        load(root / "run/model.msm").score(*read(root / "test"), shift=0)
    )
    assert overlaps["mssl-shift"] > 0.8
    assert {"size 0.5", "size 2"} < set(metrics["split"])
    assert pd.read_parquet(root / "run/confusion.parquet")["pixels"].sum() == 2 * 32 * 32
    page = (root / "run/report.html").read_text()
    assert all(
        title in page
        for title in (
            "Where it fails",
            "What to label next",
            "worst held-out",
            "more labels",
            "another size",
            "data:image/webp",
        )
    )


@pytest.mark.integration
def test_a_lone_image_is_scored_within_itself(prefect_api, tmp_path):
    write_discs(tmp_path / "train", [0])
    model = {"method": "paper", "stages": 1, "trees": 4, "positive": "0"}
    summary = train_segmenter(settings_for(tmp_path, tmp_path / "run", test=None, model=model))
    assert "within-image" in summary.summary
    assert "class background" in summary.summary
    assert pd.read_parquet(tmp_path / "run/metrics.parquet")["within_image"].all()


def test_a_changed_image_changes_the_model_and_alone_is_described_again(root, tmp_path):
    shutil.copytree(root / "train", tmp_path, dirs_exist_ok=True)
    segmenter = MSSLSegmenter.paper(features=[CostlyBrightness()], n_stages=1, n_estimators=4)
    train = flow(lambda: fit(ingested(tmp_path), segmenter), name="fit")
    before = train()
    described.clear()
    Image.open(root / "test/images/10.png").save(tmp_path / "images/0.png")
    assert train() != before
    assert len(described) == 1


def spoiled(function, spoil):
    return lambda *args: spoil(function(*args))


def with_nan(fits):
    return [[replace(trees, leaves=trees.leaves * np.nan) for trees in track] for track in fits]


@pytest.mark.parametrize(
    ("owner", "name", "spoil", "message"),
    [
        (
            steps,
            "draw_samples",
            lambda s: replace(s, labels=1 - s.labels),
            "label of its pixel.*0.png",
        ),
        (TiledImage, "planes", lambda found: ((found[0][0][..., 1:],), found[1]), "every pixel is described"),
        (Cascade, "table", lambda table: table[:, 1:], "every sample is described"),
        (steps, "fit_folds", with_nan, "largest_leaf is never missing.*stage 1"),
        (segment, "confusion_matrix", lambda counts: counts * 2, "counted once"),
    ],
)
def test_a_corrupted_hand_over_stops_the_run(root, monkeypatch, owner, name, spoil, message):
    monkeypatch.setattr(owner, name, spoiled(getattr(owner, name), spoil))

    @flow
    def fit_and_score():
        images = ingested(root / "train")
        score(fit(images, MSSLSegmenter.paper(n_stages=1, n_estimators=2)), images)

    with pytest.raises(ContractError, match=message):
        fit_and_score()


def test_a_network_that_diverged_stops_the_run(root, monkeypatch):
    monkeypatch.setattr(descent, "_whitened", lambda filters, size: filters * np.nan)
    with pytest.raises(ContractError, match="every weight is finite"):
        flow(lambda: fit(ingested(root / "train"), MSSLSegmenter(network_steps=1)), name="fit")()


@pytest.mark.integration
def test_an_interrupted_network_goes_on_where_it_stopped_and_equals_the_estimators(root, monkeypatch):
    segmenter = MSSLSegmenter(network=True, encoder="none", network_steps=6, n_stages=1, n_estimators=4)
    steps, moved = [], descent.Descent._moved

    def interrupted_once(self, gradients, rate, count):
        steps.append(count)
        if steps == [1, 2, 3, 4, 5, 6]:
            raise RuntimeError("interrupted")
        return moved(self, gradients, rate, count)

    monkeypatch.setattr(pipeline, "_LARGE_BLOCK", 2)
    monkeypatch.setattr(descent.Descent, "_moved", interrupted_once)
    training = flow(lambda: fit(ingested(root / "train"), segmenter), name="fit")
    with pytest.raises(RuntimeError, match="interrupted"):
        training()
    flowed, arrays = training().value(), ([], [])
    assert steps == [1, 2, 3, 4, 5, 6, 5, 6]
    assert flatten(flowed.model_, arrays[0]) == flatten(
        segmenter.fit(*read(root / "train")).model_, arrays[1]
    )
    np.testing.assert_equal(*arrays)


def test_an_unknown_positive_class_is_refused_before_any_work(root):
    reading = {"classes": ("ground=0", "disc=255")}
    with pytest.raises(InputError, match="classes are ground, disc"):
        settings_for(root, root / "other", reading=reading, model={"positive": "horse"}).check()
