import shutil

import numpy as np
import pytest
from PIL import Image

from msmodels import InputError, read_labelled, read_masked
from tests.toy_data import write_discs, write_stripes


def test_classes_are_read_and_a_copy_shares_its_original_s_group(tmp_path):
    write_stripes(tmp_path, range(2))
    shutil.copy(tmp_path / "wide/0.png", tmp_path / "wide/copy.png")
    data = read_labelled(tmp_path)
    assert data.labels == ["narrow"] * 2 + ["wide"] * 3
    assert data.names[2:] == ["wide/0.png", "wide/1.png", "wide/copy.png"]
    assert data.groups[2:] == ["wide/0.png", "wide/1.png", "wide/0.png"]
    assert repr(data).startswith("Dataset(5 images in 4 groups, with the classes narrow, wide)\n")


def test_masks_are_read_with_the_command_s_settings(tmp_path):
    images, masks = write_discs(tmp_path, [0])
    data = read_masked(images, masks, classes={"disc": 255, "ground": 0})
    np.testing.assert_array_equal(data.masks[0] == 0, np.asarray(Image.open(masks / "0.png")) == 255)
    assert "0: disc, 1: ground" in repr(data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"group": "x"}, "no setting group. They are .*groups"), ({"tile": 2}, "tile: tiles")],
)
def test_a_wrong_setting_is_named(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_labelled(tmp_path, **settings)
