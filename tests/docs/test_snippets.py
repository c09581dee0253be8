"""Every Python snippet in the manual runs, and so does every example."""

import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from msmodels.flows.cli import main
from tests.toy_data import write_discs, write_stripes

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
SNIPPETS = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, prefect_api):
    """It holds what the snippets call ``images``, ``masks`` and ``tiles``."""
    write_discs(tmp_path, range(7))
    write_stripes(tmp_path / "tiles", range(8))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("msmodels.stacking.unet.fitting._MOST_STEPS", 20)
    return tmp_path


@pytest.mark.parametrize("page", SNIPPETS)
def test_a_pages_snippets_run_in_order(page, folder):
    (folder / "snippets.py").write_text("\n".join(SNIPPETS[page]), "utf-8")
    runpy.run_path(str(folder / "snippets.py"), run_name="__main__")


@pytest.mark.parametrize(
    ("script", "arguments", "printed"),
    [
        ("classify_textures.py", [], r"accuracy (1\.00|0\.9)"),
        ("segment_from_scribbles.py", [], r"2\d coins"),
        ("own_flow.py", ["tiles"], r"ridge 1\.000"),
    ],
)
def test_an_example_runs(script, arguments, printed, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out)


def test_the_example_settings_train_a_segmenter(folder):
    config = ROOT / "examples/flowers.toml"
    words = [
        "images",
        "masks",
        "--classes",
        "flower=255",
        "background=0",
        "--out",
        "run",
        "--config",
        str(config),
    ]
    assert main(["train", "segmenter", *words]) == 0
    assert set(pd.read_parquet(folder / "run/metrics.parquet")["class"].dropna()) == {"flower", "background"}
