"""With no server configured, a command whose tasks are all cached starts none."""

import shutil

import pytest

from tests.integration.machines import Machine, cached_stages, tidy
from tests.toy_data import write_stripes

pytestmark = pytest.mark.integration


def test_a_cached_run_needs_no_server_until_a_file_changes(tmp_path):
    data = write_stripes(tmp_path / "data", range(8))
    with tidy(Machine(tmp_path, PREFECT_HOME=str(tmp_path / "prefect"))) as machine:

        def train(out):
            machine.addresses.unlink(missing_ok=True)
            words = ("train", "classifier", data, "--descriptors", "pixels", "--out", out)
            imports = machine.run(*words, PYTHONPROFILEIMPORTTIME="1")
            return bool(machine.addresses_used("loopback")), "great_expectations" in imports

        assert [train("cold"), train("cached")] == [(True, True), (False, False)]
        assert {"features", "fit"} <= cached_stages(tmp_path / "cached")
        for file in (tmp_path / "cold/model.msm", *tmp_path.glob("cold/*.parquet")):
            assert (tmp_path / "cached" / file.name).read_bytes() == file.read_bytes()

        shutil.copyfile(write_stripes(tmp_path / "new", [9]) / "wide/9.png", data / "wide/0.png")
        assert train("changed") == (True, True)
        assert "fit" not in cached_stages(tmp_path / "changed")
