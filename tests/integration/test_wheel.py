"""The built wheel, in a clean environment, from the folder of a user who has tasks and flows of their own."""

import json
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.toy_data import write_discs, write_stripes

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
FOLDERS = ("data_contracts", "flows", "tasks")


def uv(*words):
    subprocess.run(["uv", "--quiet", *map(str, words)], cwd=ROOT, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_under_one_name(wheel):
    sources = {
        Path("msmodels", *path.relative_to(ROOT).parts[folder == "msmodels" :]).as_posix()
        for folder in ("msmodels", *FOLDERS)
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".pyi", ".html", ".typed", ".yaml")
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == sources


def test_a_newcomer_runs_the_demo_and_trains_both_models(wheel, machine, tmp_path_factory):
    environment = tmp_path_factory.mktemp("environment")
    locked, python = environment.with_name("locked.txt"), environment / "bin/python"
    uv("export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "--output-file", locked)
    uv("venv", environment)
    uv("pip", "install", "--compile-bytecode", "--python", python, "--constraint", locked, wheel)
    folder = machine.folder
    (folder / "tasks.py").write_text("raise SystemExit('This is the wrong tasks.')")
    (folder / "flows").mkdir()
    (folder / "flows/__init__.py").write_text("raise SystemExit('This is the wrong flows.')")

    def msmodels(*words, **more):
        return machine.finish(machine.start(environment / "bin/msmodels", *words, **more))

    printed = msmodels("demo", PREFECT_API_URL=None, PREFECT_HOME=str(folder / "prefect"))

    assert printed.startswith("Classifier"), printed
    assert printed.endswith("segmenter/report.html\n"), printed
    tiles, scenes = (
        pd.read_parquet(folder / f"msmodels-demo/{run}/metrics.parquet")
        for run in ("classifier", "segmenter")
    )
    assert tiles.query("method == 'model' and metric == 'accuracy'")["value"].item() > 0.9
    overlaps = (
        scenes[scenes["class"].isna()].query("metric == 'overlap' and split == 'test'").set_index("method")
    )
    assert overlaps.at["mssl-shift", "value"] > overlaps.at["mssl", "value"] + 0.05

    msmodels("train", "classifier", write_stripes(folder / "stripes", range(6)), "--out", "classifier")
    msmodels("train", "segmenter", *write_discs(folder / "discs", range(7)), "--out", "segmenter")
    for run in ("classifier", "segmenter"):
        assert json.loads((folder / run / "manifest.json").read_text("utf-8"))["command"] == f"train {run}"
