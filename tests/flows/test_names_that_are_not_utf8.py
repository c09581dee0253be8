import sys

import pytest

from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.cli import main
from tests.toy_data import write_stripes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such names.")

NAME = "caf\udce9"


def test_settings_keep_such_a_path_through_json(tmp_path):
    settings = ClassifierSettings(data=tmp_path / NAME, out=tmp_path / NAME / "run")
    assert ClassifierSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.integration
def test_commands_work_in_such_a_folder(tmp_path, monkeypatch, capfd, prefect_api):
    write_stripes(tmp_path / NAME / NAME, range(8))
    monkeypatch.chdir(tmp_path / NAME)
    sys.stdout.reconfigure(errors="backslashreplace")
    assert main(["retrain", "classifier", NAME, "--out", "model", "--settle", "0"]) == 0
    assert main(["score", "model", NAME, "--out", "scores", "--settle", "0"]) == 0
    assert len((tmp_path / NAME / "scores/history.csv").read_text().splitlines()) == 17
