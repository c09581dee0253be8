import pickle
import resource
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from msmodels import InputError, MSSLSegmenter, load, record
from msmodels.model_file.records import flatten
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.filter_bank import FilterBank
from msmodels.stacking.tiling import storage
from msmodels.stacking.tiling import tile_cache as spill
from msmodels.stacking.tiling import tiled_image as scene_module
from msmodels.stacking.training import steps
from tests.toy_scenes import QUICK, scene, scenes

TRAIN, TEST = scenes(range(6)), scenes(range(10, 14))


@record("tests.redness")
@dataclass(frozen=True)
class Redness(PixelFeatures):
    def __call__(self, image, depth_spacing):
        return image[:1] - image[1:2]


def assert_same_model(first, second):
    arrays = [], []
    assert flatten(first.model_, arrays[0]) == flatten(second.model_, arrays[1])
    np.testing.assert_equal(*arrays)


def test_tells_the_object_from_decoys_of_its_colour(segmenter):
    assert segmenter.score(*TEST, shift=0) > 0.8


def test_context_is_what_lets_the_papers_method_do_so():
    paper = MSSLSegmenter.paper(samples_per_image=800, n_estimators=40).fit(*TRAIN)
    image, mask = scene(10)
    wrong = [(paper.segment(image, n_stages=stages).labels != mask).sum() for stages in (1, 2)]
    assert wrong[1] < wrong[0] / 2
    assert paper.model_.cascades[0].stages[1].features.max() < 3 + 72


def test_neither_threads_nor_order_nor_memory_change_the_model(segmenter, monkeypatch):
    monkeypatch.setattr(steps, "_FEATURE_BYTES", 0)
    monkeypatch.setattr(storage, "MAX_BYTES_IN_MEMORY", 0)
    assert_same_model(segmenter, clone(segmenter).set_params(n_jobs=1).fit(TRAIN[0][::-1], TRAIN[1][::-1]))


def test_reloaded_equals_fitted_whatever_the_batch(segmenter, tmp_path):
    segmenter.save(tmp_path / "model.msm")
    for copy in (load(tmp_path / "model.msm"), pickle.loads(pickle.dumps(segmenter))):
        np.testing.assert_array_equal(
            copy.predict_proba(TEST[0][2:3])[0], segmenter.predict_proba(TEST[0])[2]
        )


@pytest.mark.parametrize("shift", [0, 0.5])
def test_tiled_on_disk_equals_whole(segmenter, monkeypatch, shift):
    image = np.vstack([np.hstack(scenes(range(row, row + 7))[0]) for row in (20, 30, 40)])[3:, 5:]
    whole = segmenter.segment(image, shift=shift)
    monkeypatch.setattr(scene_module, "TILE_PIXELS", 150**2)
    monkeypatch.setattr(storage, "MAX_BYTES_IN_MEMORY", 0)
    assert (segmenter.segment(image, shift=shift).labels != whole.labels).mean() <= 1e-4


@pytest.mark.parametrize("room", ["none", "one tile", "all"])
def test_a_tile_is_described_once_if_there_is_room_to_keep_it(segmenter, monkeypatch, room):
    image = np.hstack(scenes(range(20, 36))[0])
    whole, stages = segmenter.predict([image], shift=0)[0], len(segmenter.model_.cascades[0].stages)
    calls, describe = [], FilterBank.__call__
    monkeypatch.setattr(FilterBank, "__call__", lambda *given: calls.append(1) or describe(*given))
    monkeypatch.setattr(scene_module, "TILE_PIXELS", whole.size // 2)
    monkeypatch.setattr(spill, "MAX_BYTES", {"none": 0, "one tile": 36, "all": 100}[room] * whole.size)
    assert (segmenter.predict([image], shift=0)[0] != whole).mean() <= 1e-4
    assert stages > 1
    assert len(calls) == {"none": 2 * stages, "one tile": 1 + stages, "all": 2}[room]


def test_a_disk_that_fills_up_costs_a_large_image_only_time(segmenter, monkeypatch):
    image = np.hstack(scenes(range(20, 36))[0])
    monkeypatch.setattr(scene_module, "TILE_PIXELS", image[..., 0].size // 2)
    expected, limits = segmenter.predict_proba([image], shift=0), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60 * image[..., 0].size, limits[1]))
    try:
        found = segmenter.predict_proba([image], shift=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(found, expected)


def test_the_maps_of_a_segmentation_agree(segmenter):
    found = segmenter.segment(TEST[0][0])
    np.testing.assert_allclose(found.probabilities.sum(axis=-1), 1, atol=1e-6)
    np.testing.assert_array_equal(found.probabilities.argmax(axis=-1), found.labels)
    np.testing.assert_allclose(found.uncertainty, 1 - np.ptp(found.probabilities, axis=-1), atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2)])
def test_tiny_images_are_segmented(segmenter, shape):
    assert not segmenter.predict([np.full((*shape, 3), (70, 130, 80), np.uint8)])[0].any()


def test_follows_scikit_learns_conventions():
    unfitted = MSSLSegmenter.paper(samples_per_image=200, n_estimators=10)
    with pytest.raises(NotFittedError):
        unfitted.predict(TEST[0])
    search = GridSearchCV(unfitted, {"n_stages": [1, 2]}, cv=2).fit(*TRAIN)
    assert search.best_params_ == {"n_stages": 2}
    assert search.best_estimator_.get_params() == unfitted.get_params()


def test_labels_keep_their_values_and_own_features_are_saved(tmp_path):
    masks = [np.where(image[..., 0] > 135, 255, 7) for image in TRAIN[0]]
    MSSLSegmenter(features=[Redness()], n_stages=1, **QUICK).fit(TRAIN[0], masks).save(tmp_path / "model.msm")
    predicted = load(tmp_path / "model.msm").predict(TEST[0][:1], shift=0)[0]
    assert (predicted == np.where(TEST[0][0][..., 0] > 135, 255, 7)).mean() > 0.98


@pytest.mark.parametrize(
    ("settings", "images", "masks", "message"),
    [
        ({"scales": (4, 2)}, *TRAIN, "scales must be rising"),
        ({"method": "paper", "orientation": "any"}, *TRAIN, "paper's method is upright"),
        ({"network_steps": -1}, *TRAIN, "network_steps must be at least 0"),
        ({"positive": 3}, *TRAIN, "positive is 3"),
        ({}, TRAIN[0], TRAIN[1][:2], "6 images and 2 masks"),
        ({}, TRAIN[0][:1], [TRAIN[1][0][:9]], "cannot belong"),
        ({}, TRAIN[0][:1], [TRAIN[1][0] - 1], "fewer than two classes"),
        ({}, TRAIN[0][:1], [TRAIN[1][0] / 2], "whole numbers"),
    ],
)
def test_bad_training_input_is_named(settings, images, masks, message):
    with pytest.raises(InputError, match=message):
        MSSLSegmenter(**settings).fit(images, masks)


def test_bad_prediction_input_is_named(segmenter):
    with pytest.raises(InputError, match="list of images"):
        segmenter.predict(TEST[0][0])
    with pytest.raises(InputError, match="5 channels"):
        segmenter.predict([np.random.default_rng(0).random((9, 9, 5))])
    with pytest.raises(InputError, match="limit of 16"):
        segmenter.predict(TEST[0], shift=9)
