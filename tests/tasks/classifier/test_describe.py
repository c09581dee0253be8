from dataclasses import dataclass, replace

import numpy as np
import pytest

from msmodels import InputError
from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.training.steps import Described
from msmodels.imaging.normalization import Normalization
from msmodels.tasks.classifier.training import describe_batch
from tests.tasks.test_ingest import read, save


@dataclass(frozen=True)
class Corner(Descriptor):
    """Its precision, and with ``ragged`` its length, depend on the image's size."""

    ragged: bool = False
    scales = (1.0,)

    def describe(self, image):
        return image[:1, : len(image) if self.ragged else 3, 0].astype("f2" if len(image) == 8 else "f4")


def described_by(descriptors, folder):
    images = replace(read(folder).images, normalization=Normalization(1, (0.0,), (1.0,)))
    return Described(images, descriptors, (describe_batch.function(images, descriptors),), (len(images),))


def described_after_the_first(folder, sides, descriptor):
    described_by((descriptor,), save(folder, {"a/0.png": 0, "b/1.png": 1}, sides[0]))
    return described_by((descriptor,), save(folder, {"a/2.png": 2}, sides[1]))


@pytest.mark.parametrize("sides", [(8, 9), (9, 8)])
def test_remembered_and_new_features_of_different_precisions_are_joined(tmp_path, sides):
    described = described_after_the_first(tmp_path, sides, Corner())
    expected = [image[:1, :3, 0] / 255 for image in described.images.images]
    np.testing.assert_allclose(described.features(np.arange(3)).vectors[0], expected, atol=1e-3)


def test_remembered_and_new_features_of_different_lengths_are_refused(tmp_path):
    with pytest.raises(InputError, match="length depends on the image"):
        described_after_the_first(tmp_path, (8, 9), Corner(ragged=True))


@dataclass(frozen=True)
class Run(Descriptor):
    length: int
    scales = (1.0,)

    def describe(self, image):
        return np.full((1, self.length), image.mean())


def described_by_runs(folder, lengths):
    return described_by(tuple(map(Run, lengths)), save(folder, {"a/0.png": 0, "b/1.png": 1}))


def test_hundreds_of_descriptors_are_stored_and_read(tmp_path):
    features = described_by_runs(tmp_path, range(1, 601)).features(np.arange(2))
    assert [vectors.shape for vectors in features.vectors] == [(2, 1, n) for n in range(1, 601)]


@pytest.mark.parametrize("lengths", [(0,), (0, 1)])
def test_an_empty_vector_breaks_the_contract(tmp_path, lengths):
    for _ in ("computed", "cached"):
        with pytest.raises(InputError, match="no vector is empty"):
            described_by_runs(tmp_path, lengths)
