import numpy as np
import pytest
from scipy import ndimage

from msmodels import DissimilarityClassifier
from msmodels.descriptors.augmented import Augmented
from msmodels.descriptors.colour import Brightness
from msmodels.descriptors.jets import LocalShapes
from tests.dissimilarity.test_classifier import TRAIN, crops


def grain(sigma, count, seed):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(count, 48, 48)), (0, sigma, sigma)
    )
    return list((128 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8))


def test_copies_are_two_corners_the_whole_and_the_middle():
    ramp = np.broadcast_to(np.linspace(0, 1, 64, dtype=np.float32)[:, None, None], (64, 64, 1))
    quantiles = Augmented(Brightness()).describe(ramp.copy()).reshape(4, -1)
    expected = [[0, 0.625], [0.375, 1], [0, 1], [0.146, 0.854]]
    np.testing.assert_allclose(quantiles[:, [0, -1]], expected, atol=0.025)


def test_copies_teach_other_sizes_and_need_room_among_the_prototypes():
    smaller = crops(200, side=100, factor=0.5)
    augmented, plain = (
        DissimilarityClassifier(LocalShapes(), shift=0, max_prototypes=most).fit(*TRAIN) for most in (75, 74)
    )
    assert [len(one.prototypes_.rows) for one in (augmented, plain)] == [75, 15]
    assert augmented.score(*smaller) > plain.score(*smaller)
    assert augmented.transform(smaller[0][:2]).shape == (2, 15)
    assert len(augmented.decision_.held_out.own) == 15


@pytest.mark.parametrize(("coarser", "prototypes"), [(2**0.5, 16), (6, 80)])
def test_copies_are_dropped_where_they_would_look_like_another_class(coarser, prototypes):
    images = grain(1.5, 8, 0) + grain(1.5 * coarser, 8, 1)
    classifier = DissimilarityClassifier(LocalShapes()).fit(images, np.arange(16) // 8)
    assert len(classifier.prototypes_.rows) == prototypes
