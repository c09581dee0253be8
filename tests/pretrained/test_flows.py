import json

import numpy as np
import pytest
from PIL import Image

from msmodels import load
from msmodels.flows.classifier import classifier_from, train_classifier
from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.cli import main
from msmodels.flows.segmenter import segmenter_from, train_segmenter
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.pretrained.recent import recent
from tests.toy_data import write_discs, write_stripes

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("prefect_api")]


def read(paths):
    return [np.asarray(Image.open(path)) for path in paths]


def passes_of(run, fake):
    recent.cache_clear()
    fake.network.pictures.clear()
    run()
    return sum(shape[0] > 2 * fake.network.patch for shape in fake.network.pictures)


def test_the_segmenters_flow_gives_the_estimators_model_and_embeds_an_image_once(fake, tmp_path):
    images, masks = write_discs(tmp_path, range(4))
    method = {"backbone": str(fake.folder), "stages": 2, "trees": 16}
    settings = SegmenterSettings(images=images, masks=masks, out=tmp_path / "run", holdout=0, model=method)
    first = passes_of(lambda: train_segmenter(settings), fake)
    pictures, truths = read(sorted(images.iterdir())), read(sorted(masks.iterdir()))
    expected = (
        segmenter_from(settings).fit(pictures, [mask // 255 for mask in truths]).predict_proba(pictures)
    )
    assert np.array_equal(load(tmp_path / "run/model.msm").predict_proba(pictures), expected)

    assert passes_of(lambda: train_segmenter(settings), fake) == 0
    stages = json.loads((tmp_path / "run/manifest.json").read_text())["stages"]
    assert {stage["name"] for stage in stages if not stage["cached"]} == {"ingest", "report"}
    write_discs(tmp_path, [4])
    assert passes_of(lambda: train_segmenter(settings), fake) == first / 4


@pytest.mark.parametrize("command", [["classifier", "data"], ["segmenter", "images", "masks"]])
def test_retraining_refuses_a_wrong_backbone_before_any_image_has_arrived(
    command, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for folder in command[1:]:
        (tmp_path / folder).mkdir()
    assert main(["retrain", *command, "--out", "registry", "--backbone", "./no/such/folder"]) == 1
    assert "no/such/folder" in capsys.readouterr().err


def test_the_classifiers_flow_gives_the_estimators_model_and_embeds_an_image_once(fake, tmp_path):
    data = write_stripes(tmp_path / "data", range(4))
    settings = ClassifierSettings(data=data, out=tmp_path / "run", method={"backbone": str(fake.folder)})
    assert passes_of(lambda: train_classifier(settings), fake) == 2 * 8
    paths = sorted(data.glob("*/*"))
    expected = classifier_from(settings).fit(read(paths), [path.parent.name for path in paths])
    found = load(tmp_path / "run/model.msm").predict_proba(read(paths))
    np.testing.assert_allclose(found, expected.predict_proba(read(paths)), atol=1e-6)

    write_stripes(data, [4])
    assert passes_of(lambda: train_classifier(settings), fake) == 2 * 2
