import numpy as np
import pytest

from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.training.votes import best_vote

PIXELS = 400


def held_out(flaws):
    """For each image, how many of its pixels the trees and the network get wrong, and are sure of."""
    rng, count = np.random.default_rng(0), len(flaws) * PIXELS
    labels, images = rng.integers(0, 2, count), np.arange(count) // PIXELS
    wrong = np.array([[rng.permutation(PIXELS) < own for own in pair] for pair in flaws])
    seconds = 0.05 + 0.9 * (np.hstack(wrong) != labels)
    trees, network = (np.array([1 - second, second]) for second in seconds)
    return trees, network, Samples(images, np.arange(count), labels, np.ones(count), 0 * images), 1


@pytest.mark.parametrize(("flaws", "usual"), [((10, 80), 0.6), ((80, 10), 0.3)])
def test_the_source_that_is_better_in_every_image_gets_the_majority(flaws, usual):
    assert (best_vote(usual, *held_out([flaws] * 4)) > 0.5) == (flaws[1] < flaws[0])


@pytest.mark.parametrize("flaws", [[(10, 80)], [(10, 200), (40, 20), (30, 20), (40, 30)]])
def test_one_image_does_not_move_the_vote(flaws):
    assert best_vote(0.6, *held_out(flaws)) == 0.6
