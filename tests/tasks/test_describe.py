from dataclasses import dataclass, replace

import numpy as np
import pytest

from msmodels import InputError
from msmodels.descriptors.descriptor import Descriptor
from msmodels.reading.normalization import Normalization
from msmodels.tasks.describe import Described, describe_batch
from tests.tasks.test_ingest import read, save


@dataclass(frozen=True)
class Corner(Descriptor):
    """Its precision, and with ``ragged`` its length, depend on the image's size."""

    ragged: bool = False
    scales = (1.0,)

    def describe(self, image):
        return image[:1, : len(image) if self.ragged else 3, 0].astype("f2" if len(image) == 8 else "f4")


def described_after_the_first(folder, sides, descriptor):
    def described(images):
        images = replace(images, normalization=Normalization(1, (0.0,), (1.0,)))
        batch = describe_batch.function(images, (descriptor,))
        return Described(images, (descriptor,), (batch,), (len(images),))

    described(read(save(folder, {"a/0.png": 0, "b/1.png": 1}, sides[0])).images)
    return described(read(save(folder, {"a/2.png": 2}, sides[1])).images)


@pytest.mark.parametrize("sides", [(8, 9), (9, 8)])
def test_remembered_and_new_features_of_different_precisions_are_joined(tmp_path, sides):
    described = described_after_the_first(tmp_path, sides, Corner())
    expected = [image[:1, :3, 0] / 255 for image in described.images.images]
    np.testing.assert_allclose(described.features(np.arange(3)).vectors[0], expected, atol=1e-3)


def test_remembered_and_new_features_of_different_lengths_are_refused(tmp_path):
    with pytest.raises(InputError, match="length depends on the image"):
        described_after_the_first(tmp_path, (8, 9), Corner(ragged=True))
