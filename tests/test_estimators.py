"""What the classifier and the segmenter both do with the arguments that people pass."""

import numpy as np
import pytest

from msmodels import DissimilarityClassifier, InputError, MSSLSegmenter, load
from tests.toy_scenes import QUICK, scenes


@pytest.fixture(params=["classifier", "segmenter"])
def job(request):
    images, masks = scenes(range(4), shape=(32, 32))
    if request.param == "classifier":
        return DissimilarityClassifier(), images, ["a", "b"] * 2
    return MSSLSegmenter(n_stages=1, **QUICK), images, masks


def test_one_image_is_not_taken_for_a_list_of_its_rows(job):
    model, images, answers = job
    with pytest.raises(InputError, match="a list of"):
        model.fit(images, answers).predict(images[0])


def test_a_marker_of_missing_data_is_refused(job):
    model, images, answers = job
    images = np.float32(images)
    images[0, 4:8] = np.finfo(np.float32).min
    with pytest.raises(InputError, match="missing data"):
        model.fit(images, answers)


def test_a_segmenter_leaves_out_a_border_of_that_marker():
    images, masks = (list(map(np.float32, part)) for part in scenes(range(4), shape=(32, 32)))
    marked = np.pad(images[0], [(4, 0), (0, 0), (0, 0)], constant_values=np.finfo(np.float32).min)
    padded = [marked, *images[1:]], [np.pad(masks[0], [(4, 0), (0, 0)]), *masks[1:]]
    models = (MSSLSegmenter(n_stages=1, **QUICK).fit(*data) for data in (padded, (images, masks)))
    np.testing.assert_array_equal(*(model.predict_proba(images) for model in models))


def test_a_model_with_a_random_state_and_a_range_can_be_saved(job, tmp_path):
    model, images, answers = job
    model.set_params(random_state=np.random.RandomState(0), shift=range(-1, 1)).fit(images, answers)
    model.save(tmp_path / "model.msm")
    np.testing.assert_array_equal(load(tmp_path / "model.msm").predict(images), model.predict(images))


def test_a_blank_among_text_labels_is_no_class():
    with pytest.raises(InputError, match="1 labels are missing"):
        DissimilarityClassifier().fit(scenes(range(3))[0], ["a", "b", np.nan])
