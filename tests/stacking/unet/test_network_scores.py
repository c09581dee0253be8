"""The network as a segmenter trains and applies it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone

from msmodels import MSSLSegmenter, load
from msmodels.errors import InputError
from msmodels.imaging.steps import normalize
from msmodels.scale_space.boxes import whole
from msmodels.stacking.blend import Blend
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.tiling import tiled_image
from msmodels.stacking.training import network as network_steps
from msmodels.stacking.training import steps
from msmodels.stacking.training.masks import masked_images
from msmodels.stacking.training.network import HeldOutFold, NetworkData, start_network, train_network
from msmodels.stacking.unet.fitting import NetworkPlan
from msmodels.stacking.unet.scores import NetworkScores
from msmodels.tasks.runtime.fingerprint import fingerprint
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


def test_the_final_probabilities_are_the_trees_and_the_networks_in_their_shares(with_network):
    model, image = with_network.model_, TEST[0][0]
    (cascade,), network = model.cascades, model.features[-1]
    tiled = model.tiled(image, None, 1)
    inputs = network.inputs(tiled.values(whole(tiled.shape)))
    plain, turned = (
        network.network.scores(np.ascontiguousarray(own)[None])[:, 0]
        for own in (inputs, inputs[::-1, ::-1].swapaxes(0, 1))
    )
    voted = softmax((plain + turned.swapaxes(1, 2)[:, ::-1, ::-1]) / 2, axis=0)
    trees = replace(cascade, blend=Blend()).likelihood_maps(tiled, 1)[:, 0] / 65535
    found = np.moveaxis(with_network.segment(image).probabilities, -1, 0)
    expected = (trees + 1e-4) ** 0.75 * (voted + 1e-4) ** 0.25
    np.testing.assert_allclose(found, expected / expected.sum(axis=0), atol=0.02)
    assert np.abs(found - trees).max() > 0.05


@pytest.mark.parametrize("count", [1, 4])
def test_the_fold_that_chooses_the_vote_is_not_trained_on_before(count, monkeypatch):
    """That fold's labels are then reversed, which must not change a network without it."""
    images, masks = scenes(range(count))
    given = normalize(masked_images(images, masks))
    sampled = steps.sample_pixels(given, SegmenterConfig.of(MSSLSegmenter(**QUICK).get_params()), 1)
    fold = HeldOutFold.of(sampled.plan, sampled.samples.load())
    data = NetworkData(
        NetworkPlan(False, False, 1, False, 64, 0), given, sampled.preparation, sampled.samples
    )
    start = start_network(data, None)

    def trained(without):
        return train_network(range(3), start, data, range(3), without).load().network.weights[1]

    def wrong_in_fold(images, row):
        mask = steps.training_mask(images, row).copy()
        for box, its_fold in sampled.plan.regions(row, mask.shape):
            mask[box] ^= its_fold == fold.number
        return mask

    without_fold, with_fold = trained(fold), trained(None)
    monkeypatch.setattr(network_steps, "training_mask", wrong_in_fold)
    np.testing.assert_array_equal(trained(fold), without_fold)
    assert (trained(None) != with_fold).any()


def test_the_cache_key_of_a_held_out_network_does_not_depend_on_the_trees():
    given = normalize(masked_images(*TRAIN))

    def key(trees):
        config = SegmenterConfig.of(MSSLSegmenter(n_estimators=trees).get_params())
        sampled = steps.sample_pixels(given, config, 1)
        return fingerprint([HeldOutFold.of(sampled.plan, sampled.samples.load()), sampled.preparation])

    assert key(8) == key(16)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": True, "network_steps": 0}, "Omit one"),
        ({"encoder": "some/net"}, "Add network"),
        ({"network": True, "encoder": "./nowhere"}, "Expected a folder"),
        ({"network": True, "method": "paper"}, "has no network"),
    ],
)
def test_settings_of_the_network_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        MSSLSegmenter(**settings).fit(*TRAIN)


def test_tiled_equals_whole_and_reloaded_equals_fitted(with_network, monkeypatch, tmp_path):
    image = np.hstack(scenes(range(20, 32))[0])[3:, 5:]
    entire = with_network.segment(image)
    with_network.save(tmp_path / "model.msm")
    np.testing.assert_array_equal(load(tmp_path / "model.msm").segment(image).maps, entire.maps)
    monkeypatch.setattr(tiled_image, "TILE_PIXELS", entire.labels.size // 3)
    assert (with_network.segment(image).labels != entire.labels).mean() <= 1e-4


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
    entire = segmenter.segment(volume)
    assert (entire.labels == mask).mean() > 0.9
    network, values = segmenter.model_.features[-1], np.float32(volume).transpose(3, 0, 1, 2)
    np.testing.assert_array_equal(network(values[:, :2], 1)[:, 0], network(values, 1)[:, 0])


def test_a_few_thumbnails_get_no_network(segmenter):
    assert not any(isinstance(source, NetworkScores) for source in segmenter.model_.features)
