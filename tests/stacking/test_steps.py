"""The steps of training, each against a slow and obvious twin."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import jaccard_score

from msmodels import MSSLSegmenter
from msmodels.evaluation.segmentation import confusion_matrix, expected_overlap, six_metrics
from msmodels.imaging.normalization import Normalization
from msmodels.scale_space.boxes import whole
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.context.colours import ColourModel
from msmodels.stacking.context.lattice import Layer, Lookup, lattice, sample_table
from msmodels.stacking.context.maps import CERTAIN, Context
from msmodels.stacking.features import PixelFeatures, PlaneSelection, compand, shares_as_bytes
from msmodels.stacking.learners import Stumps
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.blocks import split_blocks
from msmodels.stacking.training.candidates import Plan, fit_folds
from msmodels.stacking.training.sampling import Samples, draw_pixels
from msmodels.stacking.training.thresholds import tune_bias
from tests.toy_scenes import scene


def scene_of(image):
    return TiledImage(image, Normalization.fit([image]), (), None)


@given(st.integers(1, 9), st.sampled_from(["edge", "zero"]), st.sampled_from([None, 3.0]))
def test_the_lattice_reads_padded_planes_at_its_offsets(distance, padding, depth_spacing):
    planes = np.random.default_rng(distance).integers(256, size=(2, 3, 6, 7), dtype=np.uint8)
    offsets, box = lattice(distance, 1, depth_spacing), whole((3, 6, 7))
    padded = np.pad(planes, [(0, 0)] + [(9, 9)] * 3, "edge" if padding == "edge" else "constant")
    points = np.indices((3, 6, 7)).reshape(3, -1)
    expected = np.concatenate([padded[:, *(points + offset[:, None] + 9)] for offset in offsets])
    layers = [Layer(planes, box, offsets, padding)]
    np.testing.assert_array_equal(sample_table(layers, points), expected)
    np.testing.assert_array_equal(Lookup(layers, np.arange(0, len(expected), 3)).table(box), expected[::3])


@dataclass(frozen=True)
class Parts(PixelFeatures):
    parts: tuple[PlaneSelection, ...]
    reach = 2

    def __call__(self, image, depth_spacing):
        return np.random.default_rng(0).integers(256, size=(8, *image.shape[1:]), dtype=np.uint8)

    def selections(self, channels, volume):
        return self.parts


@pytest.mark.parametrize(
    "parts",
    [
        (
            PlaneSelection(slice(2)),
            PlaneSelection(slice(2, 5)),
            PlaneSelection(slice(5, None)),
            PlaneSelection(),
        ),
        (PlaneSelection(slice(2)), PlaneSelection(slice(2, 4), upright=False), PlaneSelection(slice(4, 6))),
        (
            PlaneSelection(slice(2), distance=2),
            PlaneSelection(slice(2, 4), distance=2),
            PlaneSelection(slice(4, 6)),
        ),
        (PlaneSelection(slice(0, 4, 2)), PlaneSelection(slice(4, 6)), PlaneSelection(slice(6, None, 2))),
    ],
)
def test_readings_give_in_turn_the_features_that_each_gives_alone(parts):
    cascade = Cascade(Stumps(1), Context((2,)), 2)

    def table(*selections):
        return cascade.table(
            replace(scene_of(scene(0)[0]), features=(Parts(selections),)), None, np.arange(99), 1
        )

    alone = [table(part) for part in parts if part.serves(0, upright=True)]
    np.testing.assert_array_equal(table(*parts), np.concatenate(alone))


def test_the_papers_context_is_its_72_features_with_zero_outside():
    image, mask = scene(0)
    maps, points = np.stack([1 - mask, mask])[:, None], np.array([[0], [5], [40]])
    context = Context((2, 4, 8, 16), padding="zero")
    layers = list(context.layers(scene_of(image), (maps * CERTAIN).astype(np.uint16), whole((1, 64, 64))))
    expected = [
        np.pad(ndimage.gaussian_filter(1.0 * own[0], sigma, mode="constant"), 48)[
            53 + 3 * sigma * i, 88 + 3 * sigma * j
        ]
        for sigma, i, j, own in product((2, 4, 8, 16), (-1, 0, 1), (-1, 0, 1), maps)
    ]
    shares = np.linspace(0, 1, 1001)
    found = np.interp(
        sample_table(layers, points)[:, 0], 127.5 * (1 + shares**0.5 - (1 - shares) ** 0.5), shares
    )
    np.testing.assert_allclose(found, expected, atol=0.025)


def test_bytes_follow_their_formulas():
    values, shares = np.linspace(-9, 9, 999), np.linspace(0, 1, 999)
    expected = 128 + 127 * np.sign(values) * np.sqrt(np.abs(values) / (np.abs(values) + 1))
    np.testing.assert_allclose(compand(values), expected, atol=0.51)
    np.testing.assert_allclose(
        shares_as_bytes(shares), 127.5 * (1 + shares**0.5 - (1 - shares) ** 0.5), atol=0.51
    )


def test_a_palette_gives_each_colour_its_classs_share():
    image = np.repeat(np.array([[[200, 30, 30], [30, 30, 200]]], np.uint8), 100, axis=1).repeat(40, axis=0)
    likely = np.tile(np.repeat([900, 200], 100), (1, 40, 1))
    palette = ColourModel.of(scene_of(image), lambda grid: np.stack([1000 - likely[grid], likely[grid]]), 1)
    planes = palette.planes(scene_of(image), whole((1, 40, 200)))
    np.testing.assert_allclose(planes[0, 0, 9, [9, 190]], shares_as_bytes(np.array([0.9, 0.2])), atol=1)


def test_classes_are_sampled_equally_as_far_as_an_image_allows():
    mask = np.repeat([-1, 0, 1, 2], [500, 3000, 40, 900]).astype(np.int8)
    positions, labels, weights = draw_pixels(mask, 3, 600, 1, np.random.default_rng(0))
    assert np.bincount(labels).tolist() == [280, 40, 280]
    assert np.bincount(labels, weights) == pytest.approx([3000, 40, 900])
    np.testing.assert_array_equal(mask[np.unique(positions)], labels)


@pytest.mark.parametrize("method", ["extended", "paper"])
def test_a_folds_classifier_does_not_see_its_labels(method):
    rng = np.random.default_rng(0)
    recipe = SegmenterConfig.of(MSSLSegmenter(method=method, n_estimators=8).get_params())
    plan, images = Plan.make(recipe, np.ones(2), None, range(4)), np.arange(400) // 100
    table = rng.integers(256, size=(5, 400), dtype=np.uint8)
    samples = Samples(images, images, np.arange(400) % 2, np.ones(400, np.float32), plan.folds[images])
    lies = replace(samples, labels=np.where(samples.folds == 2, 1, samples.labels))
    honest, misled = (fit_folds(plan, 1, [table], given, [2, 3])[0] for given in (samples, lies))
    np.testing.assert_allclose(honest[0].margins(table), misled[0].margins(table), atol=1e-4)
    assert np.abs(honest[1].margins(table) - misled[1].margins(table)).max() > 0.1


def test_the_threshold_is_about_the_best_that_a_search_finds():
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(3000) < 0.2)
    margins = rng.normal(2 * labels - 2.5, 1).astype(np.float32)
    (bias,), overlap = tune_bias(margins[None], labels, np.ones(3000), 1)
    assert overlap == pytest.approx(jaccard_score(labels, margins + bias > 0))
    assert overlap > max(jaccard_score(labels, margins + other > 0) for other in np.arange(0, 3, 0.2)) - 0.01


@given(st.integers(0, 100))
def test_held_out_blocks_lie_apart_from_the_training_labels(seed):
    mask = (scene(seed, size=2)[1]).astype(np.int16)
    train, test = split_blocks(mask, 2, 0.25, seed)
    assert set(np.unique(train)) == {-1, 0, 1}
    assert ndimage.distance_transform_cdt(test < 0)[train >= 0].min() > 4
    assert all((part == mask)[part >= 0].all() for part in (train, test))


def test_metrics_are_pooled_over_labelled_pixels():
    confusion = confusion_matrix(
        np.array([1, 1, 1, 0, 0, 0, 0, 0, -1]), np.array([1, 1, 0, 1, 1, 0, 0, 0, 1]), 2
    )
    expected = [5 / 8, 2 / 5, 2 / 3, 3 / 5, 2 / 4, 3 / 4]
    assert list(six_metrics(confusion, 1).values()) == pytest.approx(expected)
    assert expected_overlap(np.array([[0.1, 0.8], [0.9, 0.2]]), 1) == pytest.approx(0.9 / (1 + 0.2))
