import json
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest

from msmodels import DissimilarityClassifier, InputError, MSSLSegmenter, load
from msmodels.flows.classifier_settings import ClassifierMethod
from msmodels.flows.model_settings import PredictSettings
from msmodels.model_file.records import rebuild
from msmodels.pretrained import backbone, hub
from msmodels.pretrained.backbone import Backbone
from msmodels.pretrained.embedding import embeddings
from msmodels.pretrained.recent import recent

IMAGES = list(np.random.default_rng(0).random((6, 16, 16)) * np.repeat([0.3, 1], 3)[:, None, None])
LABELS = [0, 0, 0, 1, 1, 1]


@pytest.fixture
def saved(fake, tmp_path, monkeypatch):
    """A model file, as on a machine that has never met its backbone."""
    model = DissimilarityClassifier(embeddings(fake.folder)[0], backbone=fake.folder).fit(IMAGES, LABELS)
    model.save(tmp_path / "model.msm")
    monkeypatch.setenv("MSMODELS_HOME", str(tmp_path / "elsewhere"))
    recent.cache_clear()
    return tmp_path / "model.msm"


def test_a_path_in_a_model_file_is_not_read_until_the_user_names_it(saved, fake):
    model = load(saved)
    assert model.backbone == str(fake.folder)
    with pytest.raises(InputError, match="--backbone FOLDER"):
        model.predict(IMAGES)
    assert load(saved, backbone=fake.folder).predict(IMAGES).tolist() == LABELS


def test_moved_weights_need_naming_only_once(saved, fake, tmp_path):
    moved = shutil.move(fake.folder, tmp_path / "moved")
    PredictSettings(model=saved, inputs=[saved], out=tmp_path / "out", backbone=str(moved)).check()
    assert load(saved).predict(IMAGES).tolist() == LABELS


def test_other_weights_are_refused(saved, fake, tmp_path):
    with pytest.raises(InputError, match="trained with 'net'"):
        load(saved, backbone=fake.write(tmp_path / "other", b"other weights"))


@pytest.mark.parametrize("name", backbone.BACKBONE_FILES.names)
def test_files_that_changed_since_they_were_named_are_refused(saved, fake, name):
    model = load(saved, backbone=fake.folder)
    (fake.folder / name).write_bytes(b"changed")
    with pytest.raises(InputError, match="not found"):
        model.predict(IMAGES)


def test_a_stored_hub_name_is_looked_up_locally_and_never_downloaded(fake, monkeypatch):
    asked = []

    def snapshot(name, files, *, download):
        asked.append(download)
        return fake.folder

    monkeypatch.setattr(hub, "snapshot", snapshot)
    assert Backbone("some/net@abc", backbone.BACKBONE_FILES.digest(fake.folder)).folder() == fake.folder
    with pytest.raises(InputError, match="--backbone some/net@abc "):
        Backbone("some/net@abc", "0" * 64).folder()
    assert asked == [False, False]


def test_a_digest_cannot_be_a_path():
    with pytest.raises(ValueError, match="SHA-256"):
        Backbone("net", "../notes")


def test_pickled_weights_are_refused(fake):
    (fake.folder / backbone.WEIGHTS).rename(fake.folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        Backbone.open(fake.folder)


@pytest.mark.parametrize("source", ["", "dinov2", "./no/such/folder", 3, True])
def test_what_is_neither_folder_nor_hub_name_is_refused(source):
    with pytest.raises(InputError, match="Expected a folder"):
        Backbone.open(source)


def test_a_model_without_a_backbone_takes_none(fake, tmp_path):
    DissimilarityClassifier("colour").fit(IMAGES, LABELS).save(tmp_path / "plain.msm")
    with pytest.raises(InputError, match="uses none"):
        load(tmp_path / "plain.msm", backbone=fake.folder)


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: name != "torch")
    with pytest.raises(InputError, match=r"pip install .*\[pretrained\]"):
        MSSLSegmenter(backbone="some/net").fit(IMAGES, [image > 0.2 for image in IMAGES])


def test_a_setting_makes_a_folder_absolute_and_leaves_a_hub_name(fake, monkeypatch):
    monkeypatch.chdir(fake.folder.parent)
    assert ClassifierMethod(backbone="net").backbone == str(fake.folder)
    assert ClassifierMethod(backbone="some/net").backbone == "some/net"


def test_the_estimators_import_nothing_of_the_extra():
    code = (
        "import sys; from msmodels import DissimilarityClassifier, MSSLSegmenter; "
        "print({'torch', 'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("error", [httpx.RemoteProtocolError("peer closed"), RuntimeError("transfer failed")])
def test_an_interrupted_download_says_to_try_again(fake, monkeypatch, error):
    def snapshot(name, files, *, download):
        raise error if download else FileNotFoundError

    monkeypatch.setattr(hub, "snapshot", snapshot)
    with pytest.raises(InputError, match=r"(?s)cannot be downloaded.*run the same command again"):
        Backbone.open("some/net")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({"do_normalize": True, "rescale_factor": 0.00392156862745098}, (1, True)),
        ({"do_normalize": False}, (1, False)),
        ({"do_rescale": False}, (255, True)),
        ({"rescale_factor": 1 / 127.5}, (2, True)),
    ],
)
def test_a_backbone_keeps_how_its_pixels_are_prepared_and_a_released_one_stays_as_it_was(
    fake, steps, expected
):
    (fake.folder / backbone.PREPROCESSING).write_text(json.dumps(steps))
    opened = Backbone.open(fake.folder)
    assert (opened.white, opened.normalize) == expected
    released = rebuild(
        {"record": "pretrained.backbone", "fields": {"name": "net", "digest": opened.digest}}, None
    )
    assert (released.white, released.normalize, released.folder()) == (1, True, fake.folder)
