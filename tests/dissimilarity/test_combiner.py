import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from msmodels import InputError, ScaleCombiner, load
from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.learners.ridge import KernelRidge
from msmodels.dissimilarity.rules import relative_accuracies, rule_weights
from msmodels.dissimilarity.weighing import weigh

LABELS = np.arange(60) % 3
SCALES = np.array([1.0, 2.0, 4.0])


@pytest.fixture(scope="module")
def stack():
    """The second scale tells the classes apart, and the others are noise of other sizes."""
    points = np.random.default_rng(0).normal(size=(3, 60, 3)) * [[[50]], [[1]], [[0.1]]]
    points[1] += 4 * np.eye(3)[LABELS]
    return np.stack([cdist(one, one, "sqeuclidean") for one in points], axis=-1)


@pytest.mark.parametrize("rule", "abcdef")
def test_each_rule_is_that_of_the_paper(stack, rule):
    combiner = ScaleCombiner(rule, SCALES).fit(stack[:40, :40], LABELS[:40])
    scaled = stack[40:, :40] / stack[:40, :40].max(axis=(0, 1))
    expected = {
        "a": lambda: scaled.sum(axis=-1),
        "b": lambda: scaled @ (1 / SCALES),
        "c": lambda: scaled @ (1 / SCALES**2),
        "d": lambda: scaled @ combiner.alpha_,
        "e": lambda: scaled @ combiner.alpha_**4,
        "f": lambda: scaled.max(axis=-1),
    }
    np.testing.assert_allclose(combiner.transform(stack[40:, :40]), expected[rule](), 1e-5)


def test_alpha_is_accuracy_above_guessing_the_commonest_class():
    alpha = relative_accuracies(np.array([0.9, 0.5]), np.array([0, 0, 0, 1, 1]))
    np.testing.assert_allclose(alpha, [0.3, 0])


def test_an_unsmoothed_image_counts_as_half_the_finest_scale():
    assert rule_weights("b", [0, 2, 4]).tolist() == [1, 0.5, 0.25]


def test_scales_weigh_the_same_if_none_beats_chance():
    assert rule_weights("e", SCALES, np.zeros(3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("rule", ["e", "learned", "auto"])
def test_weights_go_to_the_scale_that_tells(stack, rule):
    combiner = ScaleCombiner(rule).fit(stack, LABELS)
    shares = combiner.weights_ * stack.mean(axis=(0, 1)) / combiner.maxima_
    assert shares.min() >= 0
    assert shares[1] > 0.6 * shares.sum()


def test_cross_validation_cuts_a_stacks_columns_with_its_rows(stack):
    pipeline = make_pipeline(ScaleCombiner("a"), KNeighborsClassifier(1, metric="precomputed"))
    by_hand = [
        clone(pipeline).fit(stack[train][:, train], LABELS[train]).score(stack[test][:, train], LABELS[test])
        for train, test in StratifiedKFold(3).split(stack, LABELS)
    ]
    assert cross_val_score(pipeline, stack, LABELS, cv=3).tolist() == by_hand
    search = GridSearchCV(pipeline, {"scalecombiner__rule": ["f", "e"]}, cv=3).fit(stack, LABELS)
    assert search.best_params_ == {"scalecombiner__rule": "e"}


def test_reloaded_equals_fitted(stack, tmp_path):
    combiner = ScaleCombiner("learned", SCALES).fit(stack, LABELS)
    combiner.save(tmp_path / "combiner.msm")
    np.testing.assert_array_equal(load(tmp_path / "combiner.msm").transform(stack), combiner.transform(stack))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda stack: -stack, "non-negative"),
        (lambda stack: stack * np.nan, "finite"),
        (lambda stack: stack[..., 0], "queries, references, scales"),
        (lambda stack: stack[:, :30], "both of its first axes"),
        (lambda stack: stack[..., :2], "Expected 2 numbers"),
    ],
)
def test_a_bad_stack_is_refused(stack, spoil, message):
    with pytest.raises(InputError, match=message):
        ScaleCombiner("a", SCALES).fit(spoil(stack), LABELS)


@pytest.mark.parametrize(
    ("own_gap", "backbone_gap", "low", "high"), [(3, 0, 0, 0), (0, 3, 0.75, 1), (3, 3, 0.4, 0.6)]
)
def test_held_out_images_decide_a_backbones_share(own_gap, backbone_gap, low, high):
    random, labels = np.random.default_rng(0), np.arange(60) % 4
    parts = [
        random.normal(size=(60, 50)) + gap * np.eye(50)[labels]
        for gap in (own_gap, own_gap / 2, backbone_gap)
    ]
    stack = np.stack([cdist(part, part, "sqeuclidean") for part in parts], axis=-1).astype(np.float32)
    common = labels, np.arange(60)
    alone = weigh(stack[..., :2], *common, Sources.at([1, 2]), KernelRidge()).combination("learned")
    pretrained = np.array([False, False, True])
    both = weigh(stack, *common, Sources.at([1, 2, 3]), KernelRidge(), pretrained=pretrained).combination(
        "learned"
    )
    share = both.weights[2] / both.maxima[2] * stack[..., 2].mean()
    assert low <= round(share, 3) <= high
    np.testing.assert_allclose(both.weights[:2], (1 - share) * alone.weights, rtol=1e-3)
