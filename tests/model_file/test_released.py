"""Models that a released version stored open whole, and answer as they did."""

import numpy as np
import pytest

from msmodels import load
from msmodels.model_file.archive import FORMAT_VERSION
from tests.model_file.specimens import RELEASED, answers


def test_every_format_version_has_its_models():
    versions = {path.parent.name for path in RELEASED.glob("*/*.msm")}
    assert versions == {f"format-{version + 1}" for version in range(FORMAT_VERSION)}


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.msm")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_released_model_answers_as_it_did(path, tmp_path):
    with np.load(path.with_suffix(".npz")) as stored:
        inputs, expected = stored["inputs"], stored["answers"]
    load(path).save(tmp_path / "again.msm")
    for model in (load(path), load(tmp_path / "again.msm")):
        # Processors round differently, which can send one pixel in 500 down another branch of a tree.
        assert np.isclose(answers(model, inputs), expected, atol=1e-3).mean() >= 0.998
