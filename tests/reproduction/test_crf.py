from itertools import product

import numpy as np
import pytest

from msmodels.reproduction.crf import crf_labels


def energy(labels, image, log_odds, weight):
    places = list(np.ndindex(labels.shape))
    pairs = [(p, q) for p in places for q in places if p < q and abs(p[0] - q[0]) + abs(p[1] - q[1]) == 1]
    contrast = [np.sum((image[p] - image[q]) ** 2) for p, q in pairs]
    cut = [labels[p] != labels[q] for p, q in pairs]
    return -log_odds[labels].sum() + weight * np.exp(-np.array(contrast) / (2 * np.mean(contrast)))[cut].sum()


@pytest.mark.parametrize("weight", [0, 0.5, 1.5, 20])
def test_the_cut_has_the_least_energy_of_all_labellings(weight):
    rng = np.random.default_rng(3)
    image, log_odds = rng.random((3, 3, 3)), rng.normal(0, 1.5, (3, 3))
    everything = (np.reshape(bits, (3, 3)) for bits in product([False, True], repeat=9))
    least = min(energy(labels, image, log_odds, weight) for labels in everything)
    assert energy(crf_labels(image, log_odds, weight), image, log_odds, weight) == pytest.approx(
        least, abs=0.05
    )


def test_noise_is_smoothed_away_up_to_the_image_s_edge():
    truth = np.zeros((20, 20), bool)
    truth[5:15, 5:15] = True
    log_odds = np.where(truth, 1, -1) + np.random.default_rng(0).normal(0, 1.5, truth.shape)
    assert ((log_odds > 0) != truth).mean() > 0.2
    assert np.array_equal(crf_labels(truth[..., None].astype(float), log_odds, 4), truth)
