from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from msmodels import MSSLSegmenter, load
from msmodels.imaging.normalization import Normalization
from msmodels.pretrained.backbone import Backbone
from msmodels.pretrained.recent import recent
from msmodels.scale_space.boxes import whole
from msmodels.stacking.backbone import patches as patches_module
from msmodels.stacking.backbone import probing
from msmodels.stacking.backbone.patches import MARGIN, WINDOW, Patches, windows
from msmodels.stacking.backbone.probing import PENALTY, Sums, fill, fit_probe
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.score_sources import score_planes
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.candidates import Plan


def discs(count, shape=(48, 48)):
    random, (rows, columns) = np.random.default_rng(count), np.indices(shape[-2:])
    masks = [np.hypot(rows - y, columns - x) < 11 for y, x in random.uniform(12, 36, (count, 2))]
    masks = [np.broadcast_to(mask, shape).astype(np.int8) for mask in masks]
    return [random.normal(70 + 110 * mask, 15).clip(0, 255).astype(np.uint8) for mask in masks], masks


def tiled(image):
    return TiledImage(image[..., None], Normalization(1, (0.0,), (1.0,)), (), None)


def probed(fake, images, masks):
    plan = Plan.make(
        SegmenterConfig.of(MSSLSegmenter().get_params()), np.array([2, 1]), 1, np.arange(len(images))
    )
    patches = Patches.suiting(Backbone.open(fake.folder), [mask.shape for mask in masks])
    tokens = [
        fill(np.empty((*patches.grid(own.shape), patches.length), np.float16), patches, own, 1)
        for own in map(tiled, images)
    ]
    return plan, *fit_probe(patches, plan, tokens, masks, 1)


def test_sums_give_scikit_learns_ridge_and_its_error_for_each_length():
    random = np.random.default_rng(0)
    x, y, weights = random.normal(2, [1, 3, 5, 2], (60, 4)), random.random((60, 3)), random.random(60)
    parts = [Sums.empty(4, 3), Sums.empty(4, 3)]
    for part, rows in zip(parts, (slice(25), slice(25, None)), strict=True):
        part.add(x[rows], y[rows], weights[rows])
    sums, spread = Sums.of(parts), np.sqrt(np.diag(np.cov(x.T, aweights=weights, ddof=0)))
    for length, found in zip((2, 4), sums.solve([2, 4]), strict=True):
        scaled = (x / spread)[:, :length]
        expected = Ridge(PENALTY * weights.sum()).fit(scaled, y, weights).predict(scaled)
        np.testing.assert_allclose(found[0] + x[:, :length] @ found[1:], expected, atol=1e-4)
        assert sums.error(found) == pytest.approx(weights @ np.square(y - expected).sum(axis=1), rel=1e-3)


@pytest.mark.parametrize("grid", [(1, 2, 2), (3, WINDOW, WINDOW + 1), (1, 200, 75)])
def test_windows_cover_a_grid_once(grid):
    covered = np.zeros(grid, int)
    for box in windows(grid):
        covered[box] += 1
        assert covered[box].shape <= (1, WINDOW, WINDOW)
    assert (covered == 1).all()


def test_a_large_image_meets_the_network_in_windows_that_join_up(fake, monkeypatch):
    probe = probed(fake, *discs(4))[1]
    probe = replace(probe, patches=replace(probe.patches, zoom=1.0))
    whole_image = tiled(np.tile(discs(1)[0][0], (9, 14))[:429, :661])
    fake.network.pictures.clear()
    windowed = probe.class_scores(whole_image)
    assert np.max(fake.network.pictures) <= (WINDOW + 2 * MARGIN) * fake.network.patch
    monkeypatch.setattr(patches_module, "WINDOW", 1000)
    recent.cache_clear()
    np.testing.assert_allclose(windowed, probe.class_scores(whole_image), atol=1)


@pytest.mark.parametrize(
    ("side", "zoom"), [(16, 4), (100, 2), (180, 1), (1024, 1), (2048, 0.5), (10**4, 0.25)]
)
def test_small_images_are_enlarged_and_huge_ones_reduced(fake, side, zoom):
    assert Patches.suiting(Backbone.open(fake.folder), [(1, side, side)]).zoom == zoom


def test_a_training_images_scores_have_not_seen_its_labels(fake, monkeypatch):
    monkeypatch.setattr(probing, "_WORTHWHILE_ERROR", 1e9)  # All folds together choose the depth.
    images, masks = discs(4)
    scores = probed(fake, images, masks)[2]
    # The mask keeps its class sizes, which set the balance for every fold.
    altered = probed(fake, images, [np.roll(masks[0], 24, axis=0), *masks[1:]])[2]
    assert np.array_equal(scores[0], altered[0])
    assert not np.array_equal(scores[1], altered[1])


@pytest.mark.parametrize(("count", "share"), [(4, 1), (1, 1), (4, 0.05)])
def test_the_probe_finds_the_object_from_masks_one_image_or_a_few_pixels(fake, count, share):
    images, masks = discs(count)
    labelled = np.random.default_rng(0).random(masks[0].shape) < share
    _, probe, scores = probed(fake, images, [np.where(labelled, mask, -1) for mask in masks])
    (image, *_), (mask, *_) = discs(5)
    for found, truth in (probe.class_scores(tiled(image)), mask), (scores[0], masks[0]):
        assert np.mean((score_planes(found, (1, 48, 48), whole((1, 48, 48))) > 128) == truth) > 0.95


def test_blocks_that_add_nothing_are_not_run(fake):
    images, masks = discs(4)
    probe = probed(fake, images, masks)[1]
    fake.network.deepest = 0
    probe.class_scores(tiled(images[0]))
    assert 0 < fake.network.deepest < fake.network.depth


@pytest.mark.parametrize("shape", [(48, 48), (2, 48, 48)])
def test_a_segmenter_predicts_alike_alone_reloaded_and_on_one_thread(fake, tmp_path, shape):
    settings = {"backbone": fake.folder, "n_stages": 2, "n_estimators": 16, "samples_per_image": 1000}
    model = MSSLSegmenter(**settings).fit(*discs(4, shape))
    images, masks = discs(3, shape)
    assert model.score(images, masks) > 0.9
    together = model.predict_proba(images)
    model.save(tmp_path / "model.msm")
    for other in load(tmp_path / "model.msm"), MSSLSegmenter(**settings, n_jobs=1).fit(*discs(4, shape)):
        recent.cache_clear()
        assert np.array_equal(other.predict_proba(images[1:2])[0], together[1])


def test_the_network_runs_once_for_all_shifts_and_repeats(fake):
    images, masks = discs(4)
    model = MSSLSegmenter(backbone=fake.folder, n_stages=1, n_estimators=8).fit(images, masks)
    fake.network.pictures.clear()
    model.predict(images[:1], shift=0)
    passes = len(fake.network.pictures)
    model.predict([images[0].copy()], shift=(-1, 0, 1))
    assert len(fake.network.pictures) == passes > 0
