"""A model file whose numbers would size an array beyond reason is refused when it is opened."""

import re
import zipfile

import pytest

from msmodels import InputError, load
from tests.model_file.specimens import RELEASED


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("classifier-leung-malik", r'"bins": 16', '"bins": 0'),
        ("classifier-leung-malik", r"32\.0", "1e30"),
        ("classifier-pixels", r'"side": 28', '"side": 1000000'),
        ("classifier", r'"levels": 6', '"levels": 1000000'),
        ("segmenter", r"16\.0", "1e6"),
        ("segmenter", r'"radius": 1', '"radius": 100000'),
        ("segmenter", r'"n_classes": 2', '"n_classes": 20000000'),
        ("segmenter-volume", r'"depth_spacing": 2\.0', '"depth_spacing": 1e-9'),
    ],
)
def test_a_size_out_of_range_is_refused(name, pattern, replacement, tmp_path):
    with (
        zipfile.ZipFile(RELEASED / f"format-1/{name}.msm") as sound,
        zipfile.ZipFile(tmp_path / "m", "w") as bad,
    ):
        for member in sound.namelist():
            content = sound.read(member)
            bad.writestr(
                member, re.sub(pattern, replacement, content.decode()) if "json" in member else content
            )
    with pytest.raises(InputError, match=r"cannot be opened|is damaged"):
        load(tmp_path / "m")
