import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest

from msmodels import InputError, LiveSegmenter, MSSLSegmenter, PixelFeatures
from msmodels.stacking.live.views import middle_of
from tests.toy_strokes import disc, dots

TREES_ONLY = {"n_estimators": 8, "network_steps": 0}


@dataclass(frozen=True)
class Watched(PixelFeatures):
    """The pixels themselves. It lists the sizes of what it is given, and waits while ``open`` is not set."""

    sizes: list = field(default_factory=list, compare=False)
    entered: threading.Event = field(default_factory=threading.Event, compare=False)
    open: threading.Event = field(default_factory=threading.Event, compare=False)

    def __deepcopy__(self, memo):
        return self

    def __call__(self, image, depth_spacing):
        self.sizes.append(image[0].size)
        self.entered.set()
        assert self.open.wait(60)
        return image


@pytest.fixture
def watched():
    features = Watched()
    features.open.set()
    return features


@pytest.fixture
def small_tiles(monkeypatch):
    return lambda: monkeypatch.setattr("msmodels.stacking.live.kept_features._TILE_PIXELS", 48 * 48)


def test_strokes_in_one_image_label_another_with_their_own_values():
    (first, truth), (second, expected) = disc(0), disc(1)
    strokes = np.array([3, 200, -1])[dots(truth)]
    live = LiveSegmenter([first, second]).fit([strokes, None])
    assert live.classes_.tolist() == [3, 200]
    assert np.mean(live.predict(1) == np.where(expected, 200, 3)) > 0.97


def test_tiles_and_views_give_the_whole_images_labels(small_tiles):
    image, truth = disc(0, (96, 120))
    expected = LiveSegmenter([image]).fit([dots(truth)]).predict(0)
    small_tiles()
    live = LiveSegmenter([image]).fit([dots(truth)])
    assert np.mean(live.predict(0) == expected) > 0.995
    np.testing.assert_array_equal(live.predict(0, np.s_[30:70, 11:]), live.predict(0)[30:70, 11:])


def test_painting_and_erasing_end_at_the_model_of_the_final_strokes(small_tiles):
    small_tiles()
    (image, truth), (other, _) = disc(0, (96, 120)), disc(1)
    strokes, live = dots(truth), LiveSegmenter([image, other])
    live.fit([dots(1 - truth), np.full((64, 64), 2)]).fit([np.where(strokes < 0, -1, 1 - strokes), None])
    for view in (np.s_[:50, :], np.s_[50:, :]):
        live.paint(0, strokes[view], view)
    fresh = LiveSegmenter([image, other]).fit([strokes, None])
    np.testing.assert_array_equal(live.segment(1).maps, fresh.segment(1).maps)


def test_only_the_tiles_in_view_are_described_and_only_once(small_tiles, watched):
    small_tiles()
    image, truth = disc(0, (48, 48))
    live = LiveSegmenter([np.tile(image, (20, 20))], MSSLSegmenter(features=[watched]))
    for step in (5, 3):
        assert (
            np.mean(live.paint(0, dots(truth, step), view := np.s_[:48, :48]).predict(0, view) == truth)
            > 0.97
        )
    assert watched.sizes == [48 * 48]


def test_the_refined_model_is_that_of_fit_and_is_used_until_the_strokes_change():
    images, truths = zip(*map(disc, range(3)), strict=True)
    strokes, settings = [dots(truths[0]), None, dots(truths[2])], {"n_estimators": 8, "network_steps": 10}
    live = LiveSegmenter(images, MSSLSegmenter(**settings)).fit(strokes)
    quick, fitted = live.segment(1).maps, MSSLSegmenter(**settings).fit(images[::2], strokes[::2])
    assert live.refine() is live.fit(strokes).segmenter_
    np.testing.assert_array_equal(live.segment(1).maps, fitted.segment(images[1]).maps)
    np.testing.assert_array_equal(live.segment(1, quick=True).maps, quick)
    assert live.paint(1, [[0]], np.s_[:1, :1]).segmenter_ is None


@pytest.mark.parametrize(
    "interrupt", [LiveSegmenter.cancel, lambda live: live.paint(0, [[1]], np.s_[:1, :1])]
)
def test_a_full_fit_stops_when_it_is_no_longer_wanted(interrupt, watched):
    image, truth = disc(0)
    live = LiveSegmenter([image], MSSLSegmenter(features=[watched], **TREES_ONLY)).fit([dots(truth)])
    watched.open.clear()
    watched.entered.clear()
    with ThreadPoolExecutor(1) as thread:
        fitting = thread.submit(live.refine)
        assert watched.entered.wait(60)
        interrupt(live)
        watched.open.set()
        assert isinstance(fitting.exception(), CancelledError)
    assert live.segmenter_ is None
    assert live.refine() is live.segmenter_


def test_where_next_finds_the_image_with_something_unlike_the_strokes():
    images, truths = zip(*map(disc, range(5)), strict=True)
    images[3][8:56, 8:56] = np.random.default_rng(0).normal(125, 25, (48, 48)).clip(0, 255)
    place = LiveSegmenter(images).fit([dots(truths[0]), *[None] * 4]).where_next()
    assert place.image == 3
    assert all(8 <= at < 56 for at in place.point)


def test_there_is_no_next_place_once_all_is_painted():
    image, truth = disc(0)
    assert LiveSegmenter([image]).fit([truth]).where_next() is None


def test_a_volume_is_predicted_a_plane_at_a_time():
    volume, truth = map(np.stack, zip(*map(disc, range(5)), strict=True))
    strokes = np.full(truth.shape, -1)
    strokes[1:3] = dots(truth[1]), dots(truth[2])
    live = LiveSegmenter([volume], spacing=(8, 1, 1)).fit([strokes])
    assert np.mean(live.predict(0, np.s_[4:5, :, :]) == truth[4:5]) > 0.95
    assert strokes[live.where_next().point] == -1
    assert live.paint(0, np.full((1, 9, 1), 2), np.s_[:1, :9, :1]).classes_.tolist() == [0, 1, 2]


def test_the_middle_of_a_large_view_keeps_its_centre():
    rows, columns = middle_of(np.s_[100:4100, 0:1000], 10**6)
    assert 800 < rows.stop - rows.start <= 1200
    assert abs(rows.start + rows.stop - 4200) <= 1
    assert (rows.stop - rows.start) * (columns.stop - columns.start) <= 10**6


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda live, truth: live.fit([truth, truth]), "1 images and 2 masks"),
        (lambda live, truth: live.fit([truth[:9]]), r"Image 0: .* \(9, 64\), not \(64, 64\)"),
        (lambda live, truth: live.fit([truth / 2]), "whole numbers"),
        (lambda live, truth: live.fit([truth - 256]), "holds -256"),
        (lambda live, truth: live.fit([truth - 1]), "fewer than two classes"),
        (lambda live, truth: live.predict(0), "fewer than two classes"),
        (lambda live, truth: live.fit([truth]).predict(1), "one of the 1 images"),
        (lambda live, truth: live.fit([truth]).predict(0, np.s_[70:80, :]), "outside the image"),
    ],
)
def test_bad_input_is_named(act, message):
    image, truth = disc(0)
    with pytest.raises(InputError, match=message):
        act(LiveSegmenter([image]), truth)
