"""The network as a segmenter trains and applies it."""

import numpy as np
import pytest
from sklearn.base import clone

from msmodels import MSSLSegmenter, load
from msmodels.stacking import tiled_image
from msmodels.stacking.unet.scores import NetworkScores
from tests.toy_scenes import QUICK, scenes

TRAIN, TEST = scenes(range(6)), scenes(range(10, 14))


@pytest.fixture(scope="module")
def with_network():
    return MSSLSegmenter(network_steps=64, n_stages=1, orientation="any", shift=0, **QUICK).fit(*TRAIN)


@pytest.mark.parametrize("gain", [1, 0.8])
def test_the_network_alone_tells_the_object_from_decoys_of_its_colour(with_network, gain):
    network = with_network.model_.features[-1]
    found = np.array([network(np.float32(gain / 255) * image.T[:, None], None)[0, 0].T for image in TEST[0]])
    marked, true = found > 128, np.array(TEST[1]) == 1
    assert (marked & true).sum() / (marked | true).sum() > 0.8


def test_tiled_equals_whole_and_reloaded_equals_fitted(with_network, monkeypatch, tmp_path):
    image = np.hstack(scenes(range(20, 32))[0])[3:, 5:]
    whole = with_network.segment(image)
    with_network.save(tmp_path / "model.msm")
    np.testing.assert_array_equal(load(tmp_path / "model.msm").segment(image).maps, whole.maps)
    monkeypatch.setattr(tiled_image, "TILE_PIXELS", whole.labels.size // 3)
    assert (with_network.segment(image).labels != whole.labels).mean() <= 1e-4


def test_neither_threads_nor_order_change_the_network(with_network):
    first, second = (
        clone(with_network).set_params(network_steps=3, n_jobs=n_jobs).fit(TRAIN[0][::way], TRAIN[1][::way])
        for n_jobs, way in ((1, 1), (3, -1))
    )
    np.testing.assert_equal(*(each.model_.features[-1].network.weights for each in (first, second)))


def test_strokes_on_one_plane_of_a_thin_volume_with_many_channels(monkeypatch):
    mask = np.zeros((3, 9, 40), int)
    mask[..., 20:] = 1
    volume = np.random.default_rng(0).normal(mask[..., None] * np.arange(5), 0.3)
    strokes = np.full_like(mask, -1)
    strokes[0, 4] = mask[0, 4]
    segmenter = MSSLSegmenter(network_steps=3, n_stages=1, **QUICK).fit([volume], [strokes])
    whole = segmenter.segment(volume)
    assert (whole.labels == mask).mean() > 0.9
    network, values = segmenter.model_.features[-1], np.float32(volume).transpose(3, 0, 1, 2)
    np.testing.assert_array_equal(network(values[:, :2], 1)[:, 0], network(values, 1)[:, 0])


def test_a_few_thumbnails_get_no_network(segmenter):
    assert not any(isinstance(source, NetworkScores) for source in segmenter.model_.features)
