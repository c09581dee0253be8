from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from msmodels.stacking.unet.descent import loss_gradient
from msmodels.stacking.unet.network import CELL, REACH, UNet
from msmodels.stacking.unet.scores import turned


def untrained(given=()):
    return UNet.untrained(2, np.array([0.5, 0.3, 0.2]), np.random.default_rng(0), given=given)


@pytest.mark.parametrize("given", [(), (3, 4, 5, 6)])
def test_each_layers_gradient_equals_finite_differences(given):
    network, rng, activations = untrained(given), np.random.default_rng(1), []
    features = [
        rng.standard_normal((2, 16 >> n, 24 >> n, width), np.float32) for n, width in enumerate(given)
    ]
    images = rng.standard_normal((2, 32, 48, 2), np.float32)
    factors = network.scores(images, activations, features)
    gradients = network.gradients(activations, factors)
    for values, gradient in zip((*network.weights, *network.biases), gradients, strict=True):
        start, size, losses = values.copy(), np.linalg.norm(gradient), []
        for step in (-1e-3, 1e-3):
            values[:] = start + step * gradient / size
            losses.append(np.vdot(network.scores(images, None, features).astype(float), factors))
        values[:] = start
        assert (losses[1] - losses[0]) / 2e-3 == pytest.approx(size, rel=0.01)


def test_the_loss_is_cross_entropy_less_dice_over_the_labelled_pixels():
    rng, scored = np.random.default_rng(0), np.array([0, 0.4, 0.6])
    scores, labels = rng.normal(size=(3, 30)), rng.integers(-1, 3, 30)

    def loss(scores):
        found, truth = softmax(scores, axis=0)[:, labels >= 0], np.eye(3)[:, labels[labels >= 0]]
        dice = (2 * (found * truth).sum(axis=1) + 20) / ((found + truth).sum(axis=1) + 20)
        return -np.log(found[truth == 1]).mean() - dice @ scored

    steps = 1e-5 * np.eye(scores.size).reshape(-1, *scores.shape)
    expected = [(loss(scores + step) - loss(scores - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(loss_gradient(scores, labels, scored).ravel(), expected, atol=1e-6)


def test_no_score_depends_on_a_pixel_beyond_the_reach():
    images = np.random.default_rng(0).standard_normal((1, CELL, 20 * CELL, 2), np.float32).repeat(CELL + 1, 0)
    columns = 10 * CELL + np.arange(CELL)
    images[np.arange(CELL) + 1, :, columns] += 100
    scores = untrained().scores(images)
    for column, changed in zip(columns, (scores[:, 1:] != scores[:, :1]).any(axis=(0, 2)), strict=True):
        assert REACH / 2 < np.abs(np.flatnonzero(changed) - column).max() <= REACH


def test_the_eight_turns_differ_and_are_undone():
    square = np.arange(9).reshape(3, 3)
    assert len({turned(square, turn).tobytes() for turn in range(8)}) == 8
    assert all((turned(turned(square, turn), turn, back=True) == square).all() for turn in range(8))


def test_a_stored_network_whose_layers_do_not_fit_is_refused():
    with pytest.raises(ValueError, match="do not fit"):
        replace(untrained(), n_classes=9)
