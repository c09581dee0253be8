from dataclasses import replace

import numpy as np
import pytest

from msmodels import InputError, MSSLSegmenter
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.context.maps import as_map
from msmodels.stacking.shifting.shifts import nearest_shift, shifted_scales
from msmodels.tasks.demo_pictures import horse_scenes
from tests.toy_scenes import scene, scenes

LADDER = (0.5, 3, 5, 8, 12, 18, 27, 41)


@pytest.fixture(scope="module")
def paper():
    return MSSLSegmenter.paper(samples_per_image=800, n_estimators=40).fit(*scenes(range(6)), spacing=(2, 2))


def test_a_shift_finds_half_size_objects(segmenter, paper):
    small = scenes(range(10, 14), size=0.5)
    for model in (segmenter, paper):
        assert model.score(*small, shift=-1) > model.score(*small, shift=0) + 0.3


def test_the_automatic_shift_finds_the_size_and_says_so():
    pictures = dict(horse_scenes())
    train, test = (
        [
            [pixels for name, pixels in pictures.items() if f"{part}/{kind}" in name]
            for kind in ("images", "masks")
        ]
        for part in ("train", "test")
    )
    segmenter = MSSLSegmenter(samples_per_image=5000, network_steps=0).fit(*train)
    assert segmenter.score(*test) > segmenter.score(*test, shift=0) + 0.05
    sizes = [2 ** segmenter.segment(image).shifts[0] for image in test[0]]
    assert sizes == pytest.approx([0.7, 0.7, 1, 1, 2, 2], abs=0.01)
    small = test[0][:2], test[1][:2]
    assert segmenter.score(*small) > max(0.8, segmenter.score(*small, shift=0) + 0.1)


def test_it_costs_nothing_when_sizes_match(segmenter):
    images, masks = scenes(range(10, 16))
    assert segmenter.score(images, masks) >= segmenter.score(images, masks, shift=0) - 0.005


def test_it_marks_no_more_of_an_empty_image(segmenter):
    for side in (64, 400):
        empty = np.random.default_rng(0).normal((70, 130, 80), 12, (side, side, 3)).astype(np.uint8)
        assert segmenter.segment(empty).labels.sum() <= segmenter.segment(empty, shift=0).labels.sum()


def test_a_known_pixel_size_decides(paper):
    image, _ = scene(10)
    assert [paper.segment(image, (size, size), "auto").shifts for size in (4, 2.1, 1)] == [(-1,), (0,), (1,)]


def test_several_shifts_give_each_classs_maximum(paper):
    image, _ = scene(10)
    each = [paper.segment(image, shift=shift).likelihoods for shift in (-1, 0, 1)]
    np.testing.assert_array_equal(paper.segment(image, shift=(-1, 0, 1)).likelihoods, np.max(each, axis=0))


def test_shifts_move_along_the_progression_or_the_ladder():
    assert shifted_scales((2, 4, 8, 16), -1, None) == pytest.approx((1, 2, 4, 8))
    assert shifted_scales((18, 27, 41), -5, LADDER) == (0.5, 3, 5)
    assert nearest_shift((18, 27, 41), 0.45, LADDER) == -2
    with pytest.raises(InputError, match="from -5 to 0"):
        shifted_scales((18, 27, 41), 1, LADDER)


@pytest.mark.parametrize(("found", "expected"), [(slice(20, 44), 0.5), (slice(0, 16), 0)])
def test_a_more_confident_size_wins_only_if_it_marks_the_same_object(segmenter, monkeypatch, found, expected):
    def likelihood_maps(_, image, *__):
        side = image.shape[-1]
        rows, sureness = {64: (slice(16, 40), 0.8), 45: (found, 1)}.get(side, (slice(16, 40), 0.6))
        likelihoods = np.zeros((1, 64, side))
        likelihoods[:, rows] = sureness
        return as_map(np.stack([1 - likelihoods, likelihoods]))[:, :, np.arange(side) * 64 // side]

    monkeypatch.setattr(Cascade, "likelihood_maps", likelihood_maps)
    monkeypatch.setattr(segmenter, "model_", replace(segmenter.model_, confidences=(np.ones(1),)))
    assert segmenter.segment(scene(10)[0]).shifts == pytest.approx([expected], abs=0.011)
