"""The default method on each kind of input that it promises to take."""

import numpy as np
import pytest
from scipy import ndimage

from msmodels import MSSLSegmenter, Picture
from msmodels.boosting.trees import Trees
from msmodels.stacking import lighting
from msmodels.stacking.context import lattice
from msmodels.stacking.tiling import tiled_image as scene_module
from tests.toy_scenes import QUICK, scenes


def field(seed, shape=(64, 64), sigma=5):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return values / values.std()


def noisy(values, sigma, seed=0):
    return np.random.default_rng(seed).normal(values, sigma)


def fitted(images, masks, spacing=None, **settings):
    return MSSLSegmenter(**QUICK | {"n_stages": 2} | settings).fit(images, masks, spacing=spacing)


def views(segmenter):
    return [cascade.view for cascade in segmenter.model_.cascades]


def test_scribbles_on_one_16_bit_image():
    mask = 1 * (field(0, (96, 96)) > 0.3)
    image = noisy(33000 + 200 * mask, 100).astype(np.uint16)
    strokes = np.full_like(mask, -1)
    strokes[8::20] = mask[8::20]
    assert fitted([image], [strokes]).score([image], [mask]) > 0.85


def test_the_telling_channel_among_many():
    masks = [1 * (field(seed) > 0.5) for seed in range(4)]
    images = [
        np.dstack([field(10 * n + c + 9) for c in range(7)] + [noisy(2 * m, 0.5)])
        for n, m in enumerate(masks)
    ]
    assert fitted(images[:3], masks[:3]).score(images[3:], masks[3:]) > 0.85


def test_twenty_classes():
    colours = np.random.default_rng(0).permutation(np.indices((3, 3, 3)).reshape(3, -1).T)[:20] * 0.3 + 0.2
    masks = [
        np.random.default_rng(n).permutation(20).reshape(4, 5).repeat(12, 0).repeat(12, 1) for n in range(4)
    ]
    images = [noisy(colours[mask], 0.04, seed) for seed, mask in enumerate(masks)]
    assert fitted(images[:3], masks[:3], samples_per_image=2000).score(images[3:], masks[3:]) > 0.85


def test_thin_lines_that_cover_a_fiftieth_of_the_pixels():
    rows, columns = np.indices((96, 96)) - 48
    masks = [1 * (np.abs(np.hypot(rows - n, columns + n) - 28) < 0.5) for n in range(4)]
    images = [noisy(0.5 + 0.08 * field(n, mask.shape) - 0.2 * mask, 0.04, n) for n, mask in enumerate(masks)]
    segmenter = fitted(images[:3], masks[:3])
    assert segmenter.score(images[3:], masks[3:]) > 0.85
    assert views(segmenter) == ["isotropic"]


def test_volumes_whole_and_in_tiles(monkeypatch):
    masks = [1 * (field(seed, (8, 40, 40), (1.5, 6, 6)) > 0.3) for seed in range(2)]
    images = [noisy(0.4 + 0.2 * mask, 0.12, seed) for seed, mask in enumerate(masks)]
    segmenter = fitted(images[:1], masks[:1], spacing=(4, 1, 1), samples_per_image=3000)
    whole = segmenter.predict(images[1:])[0]
    assert (whole == masks[1]).mean() > 0.93
    monkeypatch.setattr(lattice, "_SLAB_PIXELS", 3 * 40 * 40)
    np.testing.assert_array_equal(segmenter.predict(images[1:])[0], whole)
    monkeypatch.setattr(scene_module, "TILE_PIXELS", 4000)
    assert (segmenter.predict(images[1:])[0] != whole).mean() <= 1e-4


def test_the_frame_is_used_where_it_tells_and_not_on_other_frames():
    images = [noisy(np.full((48, 48), 0.5), 0.1, seed) for seed in range(11)]
    mask = np.pad(np.ones((48, 20), int), [(0, 0), (0, 28)])
    settings = {"n_stages": 1, "n_estimators": 160, "orientation": "upright"}
    assert views(fitted(images[:4], [mask] * 4, **settings)) == ["upright"]
    framed = fitted(images[:10], [mask] * 10, **settings)
    assert views(framed)[1:] == ["framed"]
    assert framed.score(images[10:], [mask]) > 0.9
    assert framed.score([np.hstack(images[:3])], [mask.repeat(3, axis=1)], shift=0) < 0.5


def test_exposure_is_corrected_only_if_it_varies(segmenter):
    images, masks = scenes(range(6))
    exposed = [
        (image * gain).astype(np.uint8) for image, gain in zip(images, np.linspace(0.6, 1.1, 6), strict=True)
    ]
    assert fitted(exposed, masks, n_stages=1).model_.exposure.limits[1] > 1.4
    assert segmenter.model_.exposure is None


def test_the_exposure_of_a_slide_and_of_its_windows_is_left_alone(monkeypatch):
    """Their medians depend on how much bare ground they show."""
    images, masks = scenes(range(6))
    exposed = [np.uint8(image * gain) for image, gain in zip(images, np.linspace(0.6, 1.1, 6), strict=True)]
    windows = [Picture(image, is_window=True) for image in exposed]
    assert fitted(windows, masks, n_stages=1).model_.exposure is None
    monkeypatch.setattr(lighting, "_SLIDE_PIXELS", 10_000)
    model = fitted(exposed, masks, n_stages=1).model_
    crop, slide = (np.pad(images[0], [(0, m), (0, m), (0, 0)], constant_values=255) for m in (32, 64))
    assert model.tiled(crop, None, 1).gain < 0.8
    assert model.tiled(slide, None, 1).gain == 1


def test_strokes_set_no_threshold():
    masks = [1 * (field(seed) > 1.5) for seed in range(4)]
    images = [noisy(mask, 2, seed) for seed, mask in enumerate(masks)]
    strokes = [np.where(np.arange(64) % 5, -1, mask) for mask in masks]
    biases = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trees, "plus", lambda trees, bias: biases.append(bias[0]) or trees)
        for given in (masks, strokes):
            fitted(images, given, n_stages=1)
    assert biases[0] != 0 == biases[1]
