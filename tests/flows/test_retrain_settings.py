import os

import pytest

from msmodels.flows.retrain_settings import RetrainClassifierSettings
from tests.toy_data import write_stripes


@pytest.mark.parametrize("other", ["a/1.png", "b/0.png"])
def test_exchanged_images_of_one_size_and_time_are_noticed(tmp_path, other):
    def write(name, content):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        os.utime(path, (1e9, 1e9))

    for name in ("a/0.png", "a/1.png", "b/0.png", "b/1.png"):
        write(name, name)
    settings = RetrainClassifierSettings(data=tmp_path / "data", out=tmp_path / "model", settle=0)
    before = settings.settled().stamp
    assert settings.settled().stamp == before

    write("a/0.png", other)
    write(other, "a/0.png")
    assert settings.settled().stamp != before


def test_the_first_run_waits_for_files_that_were_just_copied(tmp_path):
    data = write_stripes(tmp_path / "data", range(2))
    assert "still arriving" in RetrainClassifierSettings(data=data, out=tmp_path / "model", settle=600).idle()
    settings = RetrainClassifierSettings(data=data, out=tmp_path / "model", settle=1)
    assert settings.idle() is None
    assert not settings.settled().notice
