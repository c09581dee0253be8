"""With torch: small random networks of every kind, and the real DINOv2-small."""

import json
from importlib import import_module

import numpy as np
import pytest
from skimage import data

from msmodels import DissimilarityClassifier, InputError, MSSLSegmenter, load
from msmodels.pretrained import backbone
from msmodels.pretrained.backbone import CONFIG, PREPROCESSING, WEIGHTS, Backbone
from msmodels.pretrained.embedding import embeddings
from msmodels.pretrained.recent import recent
from msmodels.threads import thread_map

pytestmark = pytest.mark.integration

DINO = "facebook/dinov2-small"
TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 16}
CONVOLUTIONAL = {"hidden_sizes": [8, 12, 16, 20], "depths": [1, 1, 1, 1]}
KINDS = {
    "ConvNextForImageClassification": CONVOLUTIONAL,
    "Dinov2Model": TRANSFORMER,
    "Dinov2WithRegistersModel": TRANSFORMER,
    "ResNetForImageClassification": CONVOLUTIONAL,
    "ViTForImageClassification": TRANSFORMER | {"intermediate_size": 32},
}
PICTURE = np.random.default_rng(0).random((64, 96, 3), np.float32)


def write_random(folder, name="Dinov2Model"):
    kind = getattr(import_module("transformers"), name)
    import_module("torch").manual_seed(0)
    model = kind(kind.config_class(**KINDS[name])).eval()
    model.save_pretrained(folder)
    (folder / PREPROCESSING).write_text(json.dumps({"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2] * 3}))
    return model.base_model


def edit_config(folder, **changes):
    (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | changes))


def standardised(values):
    return (values - values.mean(axis=-1, keepdims=True)) / np.sqrt(values.var(axis=-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize("name", KINDS)
def test_tokens_are_the_librarys_hidden_states(tmp_path, name):
    model, torch = write_random(tmp_path, name), import_module("torch")
    pixels = torch.tensor((PICTURE - np.float32([0.4, 0.5, 0.6])) / 0.2).permute(2, 0, 1)[None]
    options = {"interpolate_pos_encoding": True} if name.startswith("ViT") else {}
    state = model(pixels, output_hidden_states=True, **options).hidden_states[2][0].detach().numpy()
    if state.ndim == 2:
        expected = state[0], state[-24:].reshape(4, 6, -1)
    else:
        expected = state.mean(axis=(1, 2)), state.reshape(-1, 4, 2, 6, 2).mean(axis=(2, 4)).transpose(1, 2, 0)
    for found, values in zip(Backbone.open(tmp_path).network(PICTURE, [2])[0], expected, strict=True):
        np.testing.assert_allclose(found, standardised(values), atol=1e-4)


def test_a_network_that_was_trained_without_normalisation_gets_none(tmp_path):
    write_random(tmp_path)

    def tokens(**steps):
        (tmp_path / PREPROCESSING).write_text(json.dumps(steps))
        return Backbone.open(tmp_path).network(PICTURE, [2])[0][1]

    plain = tokens(image_mean=[0] * 3, image_std=[1] * 3)
    np.testing.assert_array_equal(
        tokens(do_normalize=False, image_mean=[0.5] * 3, image_std=[0.2] * 3), plain
    )
    np.testing.assert_array_equal(tokens(do_normalize=False), plain)


@pytest.mark.parametrize(("name", "channels"), list(zip(KINDS, (1, 2, 3, 5, 9), strict=True)))
def test_every_kind_serves_both_models_with_any_channels(tmp_path, name, channels):
    write_random(tmp_path, name)
    random = np.random.default_rng(0)
    masks = [np.add.outer(range(20), range(30)) > edge for edge in (8, 10, 12, 30, 32, 34)]
    images = [random.normal(0.3 + 0.4 * mask[..., None], 0.03, (20, 30, channels)) for mask in masks]
    assert MSSLSegmenter(backbone=tmp_path, n_stages=1).fit(images, masks).score(images, masks) > 0.95
    labels = list("aaabbb")
    assert DissimilarityClassifier(backbone=tmp_path).fit(images, labels).predict(images).tolist() == labels


def test_code_that_comes_with_the_weights_is_not_run(tmp_path):
    write_random(tmp_path)
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, auto_map={"AutoModel": "custom.Model", "AutoConfig": "custom.Config"})
    assert Backbone.open(tmp_path).network.depth == 3
    edit_config(tmp_path, model_type="custom")
    with pytest.raises(InputError, match="its type is 'custom'"):
        Backbone.open(tmp_path).network(PICTURE, [1])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: edit_config(folder, num_hidden_layers=4),
        lambda folder: edit_config(folder, hidden_size=32),
        lambda folder: edit_config(folder, hidden_size="wide"),
        lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-100]),
        lambda folder: (folder / CONFIG).write_text("[]"),
        lambda folder: (folder / PREPROCESSING).write_text("{}"),
    ],
)
def test_damaged_files_get_a_message(tmp_path, damage):
    write_random(tmp_path)
    damage(tmp_path)
    with pytest.raises(InputError, match="cannot be used"):
        Backbone.open(tmp_path).network(PICTURE, [1])


def test_threads_share_a_network_and_leave_torchs_own_setting(tmp_path):
    write_random(tmp_path)
    network, torch = Backbone.open(tmp_path).network, import_module("torch")
    threads, jobs = torch.get_num_threads(), [(PICTURE * (n + 1) / 12, [1 + n % 3]) for n in range(12)]
    alone, together = (thread_map(lambda job: network(*job)[0][1], jobs, n_jobs) for n_jobs in (1, 4))
    assert np.array_equal(alone, together)
    assert torch.get_num_threads() == threads


def test_dinov2_knows_a_subject_when_it_is_mirrored_and_grey():
    pictures = [each[:300, :400] / np.float32(255) for each in (data.chelsea(), data.coffee(), data.rocket())]
    subject = embeddings(DINO)[-1]
    known = subject.describe_batch(pictures)[:, 0]
    changed = subject.describe_batch([each[:, ::-1].mean(axis=-1, keepdims=True) for each in pictures])[:, 0]
    distances = subject.distance(changed, known)
    assert distances.diagonal().max() < distances[~np.eye(3, dtype=bool)].min() / 2


def test_a_dinov2_segmenter_finds_its_weights_in_the_hubs_cache(tmp_path, monkeypatch):
    masks = [np.add.outer(range(56), range(56)) > edge for edge in (30, 45, 60, 75, 50)]
    brick, grass = data.brick(), data.grass()
    images = [
        np.where(mask, brick[60 * n :][:56, :56], grass[60 * n :][:56, :56]) for n, mask in enumerate(masks)
    ]
    model = MSSLSegmenter(backbone=DINO).fit(images[:4], masks[:4])
    assert model.score(images[4:], masks[4:]) > 0.9
    model.save(tmp_path / "model.msm")
    expected = model.predict_proba(images[4:])
    monkeypatch.setenv("MSMODELS_HOME", str(tmp_path / "elsewhere"))
    recent.cache_clear()
    backbone._network.cache_clear()
    assert np.array_equal(load(tmp_path / "model.msm").predict_proba(images[4:]), expected)
