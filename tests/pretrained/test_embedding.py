import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from msmodels import DissimilarityClassifier
from msmodels.pretrained.embedding import SIDE, embeddings


def stripes(count):
    random = np.random.default_rng(0)
    periods = np.tile([4, 12], count)
    waves = [np.sin(2 * np.pi * (np.arange(32) / period + random.random())) for period in periods]
    return [random.normal(0.5 + 0.3 * wave, 0.04, (32, 32)).clip(0, 1) for wave in waves], periods


def test_cross_validation_runs_the_network_once_for_each_image_and_scale(fake):
    images, labels = stripes(6)
    model = DissimilarityClassifier("colour", backbone=fake.folder, n_jobs=1)
    assert cross_val_score(model, images, labels, cv=2).min() == 1
    assert sorted(fake.network.pictures) == [(SIDE // 2, SIDE // 2, 1)] * 12 + [(SIDE, SIDE, 1)] * 12


@pytest.mark.parametrize(
    ("shape", "seen"),
    [
        ((1, 1, 1), (224, 224)),
        ((100, 400, 3), (112, 448)),
        ((3000, 2, 7), (448, 112)),
        ((900, 900, 2), (224, 224)),
    ],
)
def test_any_image_is_seen_at_one_area_and_near_its_own_proportions(fake, shape, seen):
    vectors = embeddings(fake.folder)[-1].describe(np.ones(shape, np.float32))
    assert vectors.shape == (1, 12)
    assert fake.network.pictures == [(*seen, shape[-1])]
