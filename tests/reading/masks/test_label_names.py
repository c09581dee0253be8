import numpy as np
import pytest
from numpy.testing import assert_array_equal

from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

THIRDS = np.arange(3, dtype=np.uint8).repeat(12) * np.ones((24, 1), np.uint8)


@pytest.fixture
def read_exports(save, tmp_path, grey):
    """Read a LabelMe export for each list of names. Its mask numbers them from left to right."""

    def read_exports(*lists, folder="set", coding=None, **settings):
        for n, names in enumerate(lists):
            save(f"{folder}/part{n}_json/img.png", grey)
            save(f"{folder}/part{n}_json/label.png", THIRDS.clip(0, len(names or "ab")))
            if names:
                save(f"{folder}/part{n}_json/label_names.txt", "\r\n".join(["_background_", *names, ""]))
        reading = MaskReading(**settings)
        return read_dataset(
            list_masked(tmp_path / folder, tmp_path / folder, reading), reading, coding=coding
        )

    return read_exports


@pytest.mark.parametrize("settings", [{}, {"ignore": "none"}, {"classes": "background=0 crack=1 pore=2"}])
def test_classes_are_matched_by_name(read_exports, settings):
    dataset = read_exports(["crack"], ["pore", "crack"], ["pore"], **settings)
    assert dataset.coding.classes == ("background", "crack", "pore")
    assert_array_equal(dataset.masks, np.array([[0, 1, 1], [0, 2, 1], [0, 2, 2]])[:, THIRDS])


def test_lists_that_agree_keep_their_numbers(read_exports):
    assert read_exports(["pore", "crack"], ["pore"]).coding.classes == ("background", "pore", "crack")


def test_test_masks_are_matched_to_the_model_by_name(read_exports):
    coding = read_exports(["crack", "pore"]).coding
    dataset = read_exports(["pore", "crack"], folder="test", coding=coding)
    assert_array_equal(dataset.masks[0], np.array([0, 2, 1])[THIRDS])
    with pytest.raises(InputError, match="name rust, but the model's classes are"):
        read_exports(["crack", "rust"], folder="test", coding=coding)


def test_lists_that_disagree_are_refused_where_numbers_decide(read_exports):
    lists = ["crack"], ["pore", "crack"]
    with pytest.raises(InputError, match=r"disagree: 1 is crack in .*1 is pore in"):
        read_exports(*lists, classes="background=0 a=1 b=2")
    with pytest.raises(InputError, match="disagree"):
        read_exports(*lists, None, folder="partly", ignore="none")
    assert_array_equal(read_exports(classes="background=0 flaw=rest").masks, [THIRDS > 0] * 2)


def test_voc_masks_are_named_by_the_list_beside_their_folder(save, tmp_path):
    save("class_names.txt", "_background_\ncat\npotted plant\nsofa")
    save("SegmentationClass/a.png", np.uint8([[0, 2, 3, 255]]))
    save("JPEGImages/a.png", np.uint8([[1, 2, 3, 4]]))
    entries = list_masked(tmp_path / "JPEGImages", tmp_path / "SegmentationClass", MaskReading())
    dataset = read_dataset(entries, MaskReading())
    assert dataset.coding.classes == ("background", "potted plant", "sofa")
    assert dataset.masks[0].tolist() == [[0, 1, 2, -1]]
