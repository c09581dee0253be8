import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from prefect import flow

from msmodels import Descriptor, DissimilarityClassifier, InputError, load, record
from msmodels.dissimilarity import features
from msmodels.flows.classifier import FIT_TASKS, SCORE_TASKS, classifier_from, train, train_classifier
from msmodels.flows.classifier_settings import ClassifierSettings
from tests.toy_data import write_stripes

CLASSES = ("<b>$1", "007")


@record("tests.column-spectrum")
@dataclass(frozen=True)
class ColumnSpectrum(Descriptor):
    scales = (1.0,)

    def describe(self, image):
        return np.abs(np.fft.rfft(image.mean(axis=(0, 2))))[None]


def settings_for(root, out, **others):
    return ClassifierSettings(**{"data": root / "train", "test": root / "test", "out": out} | others)


def run(settings):
    """The names of the stages that were computed."""
    train_classifier(settings)
    stages = json.loads((settings.out / "manifest.json").read_text())["stages"]
    return {stage["name"] for stage in stages if not stage["cached"]}


def read(folder):
    paths = sorted(folder.glob("*/*.png"))
    return [np.asarray(Image.open(path)) for path in paths], [path.parent.name for path in paths]


@pytest.fixture(scope="module")
def first(prefect_api, tmp_path_factory):
    """One cold run. A test image of the first class has the second one's label."""
    root = tmp_path_factory.mktemp("classifier")
    write_stripes(root / "train", range(5), classes=CLASSES)
    write_stripes(root / "test", range(5, 8), classes=CLASSES)
    (root / "test" / CLASSES[0] / "5.png").rename(root / "test" / CLASSES[1] / "wrong.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSMODELS_HOME", str(root / "home"))
        run(settings_for(root, root / "run"))
    return SimpleNamespace(root=root, out=root / "run", model=(root / "run" / "model.msm").read_bytes())


@pytest.fixture
def root(first, tmp_path, monkeypatch):
    """A copy of the first run's images, with its cache."""
    monkeypatch.setenv("MSMODELS_HOME", str(first.root / "home"))
    for part in ("train", "test"):
        shutil.copytree(first.root / part, tmp_path / part)
    return tmp_path


def test_the_scores_are_those_of_the_held_out_predictions(first):
    predictions = pd.read_parquet(first.out / "predictions.parquet")
    mistakes = predictions[predictions["label"] != predictions["predicted"]]
    assert [Path(name).name for name in mistakes["image"]] == ["wrong.png"]
    metrics = pd.read_parquet(first.out / "metrics.parquet").query("metric == 'accuracy'").set_index("method")
    assert metrics.at["model", "value"] == pytest.approx(5 / 6)
    assert {*"abcdef", "learned", "best-scale", "mean-scale", "learning-curve"} < set(metrics.index)


def test_matrices_and_weights_are_readable_with_pandas(first):
    matrices, weights = (pd.read_parquet(first.out / f"{name}.parquet") for name in ("matrices", "weights"))
    assert matrices.shape == (10 * 10, 2 + (weights["rule"] == "a").sum())
    np.testing.assert_allclose(weights.groupby("rule")["share"].sum(), 1)


def test_the_report_shows_the_mistake_and_keeps_names_as_text(first):
    html = (first.out / "report.html").read_text()
    assert "007 taken for &lt;b&gt;$1" in html
    assert "It took 1 of 4 images of 007 for &lt;b&gt;$1." in html
    assert "Add images of 007" in html
    assert "more weight for fine scales" in html
    assert CLASSES[0] not in html


def test_progress_expects_the_tasks_that_run(first):
    stages = json.loads((first.out / "manifest.json").read_text())["stages"]
    assert {stage["name"] for stage in stages} == {
        *FIT_TASKS,
        *SCORE_TASKS,
        "ingest",
        "hold out",
        "evaluate",
        "report",
    }


def test_the_flow_and_the_estimator_give_the_same_model(first, tmp_path):
    """The estimator never sees the test images, so they have no say in the flow's model either."""
    classifier = classifier_from(settings_for(first.root, tmp_path))
    classifier.fit(*read(first.root / "train")).save(tmp_path / "model.msm")
    assert (tmp_path / "model.msm").read_bytes() == first.model


def test_the_flows_defaults_are_the_estimators(first):
    flows, own = load(first.out / "model.msm").get_params(), DissimilarityClassifier().get_params()
    assert flows == own | {"descriptors": ("default",), "shift": (-2, -1, 0, 1, 2)}


def test_an_identical_run_only_reads_and_reports(first, root):
    assert run(settings_for(root, root / "run")) == {"ingest", "report"}
    assert (root / "run" / "model.msm").read_bytes() == first.model


def test_changed_and_added_images_are_the_only_ones_described(first, root, monkeypatch):
    described, vectors = [], features.Batch
    monkeypatch.setattr(features, "Batch", lambda images: described.append(vectors(images)) or described[-1])
    write_stripes(root / "train", [20], classes=CLASSES)
    (root / "train" / CLASSES[0] / "20.png").replace(root / "train" / CLASSES[0] / "0.png")
    run(settings_for(root, root / "run"))
    assert sum(map(len, described)) == 2 * 2  # Each as it is, and for its altered copies.
    assert (root / "run" / "model.msm").read_bytes() != first.model


def test_another_rule_reuses_features_matrices_and_weights(root):
    computed = run(settings_for(root, root / "run", method={"rule": "b"}))
    assert computed == {"ingest", "prototypes", "combine", "fit", "predict", "evaluate", "report"}
    assert load(root / "run" / "model.msm").prototypes_.combination.rule == "b"


@pytest.mark.integration
def test_groups_are_held_out_whole_and_the_saved_model_is_refitted_on_all(root):
    reading, method = (
        {"groups": r"\d+\.png", "tile": "1x2"},
        {"max_prototypes": 50, "descriptors": ["texture"]},
    )
    run(settings_for(root, root / "run", test=None, reading=reading, method=method))
    images = pd.read_parquet(root / "run" / "images.parquet")
    held = images["name"].isin(pd.read_parquet(root / "run" / "predictions.parquet")["image"])
    assert held.any()
    assert set(images["given_group"][held]).isdisjoint(images["given_group"][~held])
    assert load(root / "run" / "model.msm").prototypes_.n_originals == 20


@pytest.mark.integration
def test_a_users_descriptor_trains_through_the_flow(root):
    settings = settings_for(root, root / "run")
    flow(lambda: train(settings, DissimilarityClassifier(ColumnSpectrum())), name="own")()
    assert load(root / "run" / "model.msm").score(*read(root / "train")) == 1


def test_an_unknown_positive_class_is_refused_before_any_work(first, tmp_path):
    with pytest.raises(InputError, match="--positive is 7"):
        settings_for(first.root, tmp_path, method={"positive": "7"}).check()


def test_one_class_is_refused_with_what_is_needed(tmp_path):
    shutil.rmtree(write_stripes(tmp_path / "train", range(3)) / "wide")
    with pytest.raises(InputError, match=r"class narrow.* Add a few images of another class"):
        ClassifierSettings(data=tmp_path / "train", out=tmp_path / "out").check()


@pytest.mark.integration
def test_a_positive_class_gets_its_false_alarms_and_a_curve(prefect_api, tmp_path):
    data = write_stripes(tmp_path / "train", range(8))
    method = {"positive": "wide", "miss_rate": 0.125, "descriptors": ["texture"]}
    settings = ClassifierSettings(data=data, out=tmp_path / "out", method=method)
    with pytest.raises(InputError, match=r"needs 7 .* leaves 6 of 8"):
        train_classifier(settings)

    test = write_stripes(tmp_path / "test", range(20, 24))
    (test / "wide/20.png").rename(test / "narrow/mislabelled.png")
    summary = train_classifier(settings.model_copy(update={"test": test}))

    predictions = pd.read_parquet(tmp_path / "out/predictions.parquet")
    others = predictions[predictions["label"] == "narrow"]
    assert summary.headline["false-alarm rate"] == (others["predicted"] == "wide").mean() > 0
    likeliest = np.where(predictions["p(wide)"] > 0.5, "wide", "narrow")
    assert summary.headline["accuracy without threshold"] == (likeliest == predictions["label"]).mean()
    html = (tmp_path / "out/report.html").read_text()
    assert "Misses and false alarms" in html
    assert "The curve takes the likeliest class" in html
