import numpy as np
import pytest
from PIL import Image

from msmodels.reproduction.published import PUBLISHED_METRICS, object_share
from msmodels.reproduction.stacked import resized, template


def test_resizing_is_pillows_and_keeps_unlabelled_pixels():
    rows, columns = np.mgrid[:60, :90]
    pixels = np.dstack([rows * 4, columns * 2, rows + columns]).astype(np.uint8)
    mask = (columns // 30 - 1).astype(np.int16)
    small, labels = resized(pixels, mask, (None, 30))
    reference = Image.fromarray(pixels).resize((30, 20), Image.Resampling.LANCZOS)
    np.testing.assert_allclose(small, np.asarray(reference, int), atol=1)
    np.testing.assert_array_equal(labels, mask[::3, ::3])


def test_the_template_is_the_tightest_run_among_the_larger_half():
    areas = np.array([1, 1, 1, 2, 3, 4, 10, 20, 21, 22, 40, 80.0])[::-1]
    assert sorted(areas[template(areas, 3)]) == [20, 21, 22]


@pytest.mark.parametrize("name", PUBLISHED_METRICS)
def test_the_papers_columns_add_up_once_they_are_exchanged(name):
    for metrics in PUBLISHED_METRICS[name].values():
        share = object_share(metrics)
        hits, false = share * metrics["sensitivity"], (1 - share) * (1 - metrics["specificity"])
        assert hits / (share + false) == pytest.approx(metrics["overlap"], abs=0.01)
        assert hits / (hits + false) == pytest.approx(metrics["precision"], abs=0.01)
