import errno
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from msmodels.errors import InputError
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.page import Gallery, Page, Plot, Section, Table, Thumbnail
from msmodels.tasks.run_folder import Findings, metrics_table, write_run
from msmodels.tasks.store import put_array


def publish(out, model=0, command="train", **tables):
    metrics = metrics_table([{"method": "a", "metric": "accuracy", "value": model / 10}])
    findings = Findings(Page("Title", "Summary"), metrics, tables, put_array(np.array(model)))
    return write_run(findings, OutputFolder(out, command), {"seed": model}, [])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_rerun_replaces_its_own_files_and_leaves_the_user_s(tmp_path):
    publish(tmp_path, weights=pd.DataFrame({"a": [1]}))
    (tmp_path / "notes.parquet").write_text("mine")
    publish(tmp_path, model=1)
    assert json.loads((tmp_path / "manifest.json").read_text())["settings"] == {"seed": 1}
    assert sorted(path.name for path in tmp_path.glob("*.parquet")) == ["metrics.parquet", "notes.parquet"]


def test_a_user_s_file_of_the_same_name_is_never_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"already holds report\.html"):
        publish(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_another_command_s_results_are_never_replaced(tmp_path):
    publish(tmp_path)
    with pytest.raises(InputError, match="`evaluate` did not write"):
        publish(tmp_path, command="evaluate")


def test_a_full_disk_leaves_the_previous_run_whole(tmp_path, monkeypatch):
    publish(tmp_path)
    before = contents(tmp_path)

    def fill_disk(table, path, **_):
        shutil.copy(__file__, path)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(pd.DataFrame, "to_parquet", fill_disk)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path, model=1)
    assert contents(tmp_path) == before


def test_a_read_only_folder_or_a_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        OutputFolder(tmp_path / "file" / "run", "train").check()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permission bits do not stop root.
    with pytest.raises(InputError, match="read-only"):
        OutputFolder(tmp_path / "run", "train").check()


def test_a_user_s_text_stays_text_in_a_page():
    text = '"><script>$\\frac$'
    plot = Plot(text)
    with plot.drawing() as figure:
        figure.subplots().set_title(text)
    blocks = [
        text,
        plot,
        Table(pd.DataFrame({text: [text]}), text),
        Gallery([[Thumbnail(np.eye(4), text)]], text),
    ]
    html = Page(text, text, {text: text}, [Section(text, blocks)]).html()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 15
