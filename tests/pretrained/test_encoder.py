"""The pretrained encoder, and the larger network over it."""

import numpy as np
import pytest

from msmodels import MSSLSegmenter, load
from msmodels.errors import InputError
from msmodels.pretrained import hub
from msmodels.pretrained.encoder import REACH, Encoder, EncoderFile
from msmodels.stacking.tiling import tiled_image
from tests.toy_scenes import QUICK, scenes

needs_torch = pytest.mark.integration
PICTURES = np.random.default_rng(0).standard_normal((2, 48, 64, 3), np.float32)


def timm_name(key):
    """Such as layer2.0.bn1.bias for encoder.stages.1.layers.0.layer.0.normalization.bias."""
    *place, kind, array = key.split(".")
    kind = "conv" if kind == "convolution" else "bn"
    if place[0] == "embedder":
        return f"{kind}1.{array}"
    layer = f"downsample.{int(kind == 'bn')}" if place[5] == "shortcut" else f"{kind}{int(place[6]) + 1}"
    return f"layer{int(place[2]) + 1}.{place[4]}.{layer}.{array}"


@pytest.fixture
def reference(tmp_path):
    """Transformers' ResNet-18 with random weights and statistics, which are saved in ``tmp_path``."""
    import torch
    from safetensors.torch import save_file
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    model = ResNetModel(ResNetConfig(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic"))
    for key, values in model.eval().requires_grad_(False).state_dict().items():
        if "normalization" in key and values.ndim:
            values.uniform_(*((0.5, 1) if key.endswith(("weight", "var")) else (-0.2, 0.2)))
    save_file({timm_name(key): own for key, own in model.state_dict().items()}, tmp_path / hub.WEIGHTS)
    return model


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@needs_torch
def test_the_features_are_those_of_transformers_resnet(reference, tmp_path):
    import torch

    pictures = torch.from_numpy(PICTURES).permute(0, 3, 1, 2)
    stages = reference(pictures, output_hidden_states=True).hidden_states[1:4]
    expected = [own.permute(0, 2, 3, 1).numpy() for own in (reference.embedder.embedder(pictures), *stages)]
    assert max(map(relative_error, Encoder.read(tmp_path, "random")(PICTURES), expected)) < 1e-3


@needs_torch
def test_only_training_uses_bfloat16_where_the_processor_has_it(reference, tmp_path, monkeypatch):
    from msmodels.pretrained import resnet

    monkeypatch.setattr(resnet, "has_fast_bfloat16", lambda: False)
    exact = Encoder.read(tmp_path, "random")(PICTURES, training=True)[-1]
    monkeypatch.setattr(resnet, "has_fast_bfloat16", lambda: True)
    encoder = Encoder.read(tmp_path, "random")
    assert 1e-4 < relative_error(encoder(PICTURES, training=True)[-1], exact) < 0.03
    np.testing.assert_array_equal(encoder(PICTURES)[-1], exact)


@needs_torch
def test_no_feature_depends_on_a_pixel_beyond_the_reach(reference, tmp_path):
    pictures = np.zeros((17, 16, 320, 3), np.float32)
    pictures[np.arange(16) + 1, :, 160 + np.arange(16)] = 1000
    features = Encoder.read(tmp_path, "random")(pictures)[-1]
    for column, changed in enumerate((features[1:] != features[:1]).any(axis=(1, 3)), 160):
        assert REACH / 2 < np.abs(16 * np.flatnonzero(changed) - column).max() <= REACH


@needs_torch
def test_weights_of_another_network_or_damaged_ones_are_refused(tmp_path):
    from safetensors.numpy import save_file

    save_file({"embeddings": PICTURES}, tmp_path / hub.WEIGHTS)
    with pytest.raises(InputError, match=r"cannot be used: it lacks 'bn1\.weight'"):
        Encoder.read(tmp_path, "other")
    (tmp_path / hub.WEIGHTS).write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be used"):
        Encoder.read(tmp_path, "other")


def test_without_the_hub_the_usual_encoder_is_left_out_and_a_named_one_is_an_error(monkeypatch, caplog):
    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr(hub, "find_spec", lambda name: True)
    monkeypatch.setattr(hub, "snapshot", offline)
    assert EncoderFile.find(None) is None
    assert "no connection. The network trains from scratch" in caplog.text
    with pytest.raises(InputError, match="cannot be downloaded"):
        EncoderFile.find("some/net")


@needs_torch
def test_the_hubs_encoder_learns_and_the_model_file_needs_no_other_weights(tmp_path, monkeypatch):
    segmenter = MSSLSegmenter(network=True, network_steps=16, n_stages=1, shift=0, **QUICK)
    segmenter.fit(*scenes(range(6))).save(tmp_path / "model.msm")
    assert segmenter.model_.features[-1].encoder.name.startswith("timm/resnet18.a1_in1k@")
    assert segmenter.score(*scenes(range(10, 14))) > 0.8

    monkeypatch.setattr(hub, "snapshot", None)
    image = np.hstack(scenes(range(20, 40))[0])[3:, 5:]
    entire = segmenter.segment(image)
    np.testing.assert_array_equal(load(tmp_path / "model.msm").segment(image).maps, entire.maps)
    monkeypatch.setattr(tiled_image, "TILE_PIXELS", entire.labels.size // 3)
    assert np.abs(segmenter.segment(image).probabilities - entire.probabilities).mean() < 1e-5
