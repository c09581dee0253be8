import errno
import itertools
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from msmodels.errors import InputError
from msmodels.output_marker import OUTPUT_MARKER, output_owners
from msmodels.tasks.outputs import output_folder
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, metrics_table, write_run
from msmodels.tasks.reports.page import Page
from msmodels.tasks.runtime.store import put_array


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


def write(out, text, names=("masks/a", "masks/b", "table")):
    with out.staging() as staged:
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)
        out.replace_run(names)


def texts(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in [*folder.glob("[!.]*"), *folder.glob("[!.]*/*")]
        if path.is_file()
    }


@pytest.mark.parametrize("next_run", [["masks/a"], ["table"]])
def test_an_edited_file_is_neither_replaced_nor_deleted_and_is_the_user_s(tmp_path, next_run):
    write(out := OutputFolder(tmp_path, "predict"), "old")
    (tmp_path / "masks/a").write_text("corrected")
    before = texts(tmp_path)
    for attempt in (lambda: out.check(next_run), lambda: write(out, "new", next_run)):
        with pytest.raises(InputError, match="masks/a, edited since"):
            attempt()
    assert texts(tmp_path) == before
    assert set(output_owners(tmp_path)) == {"masks/b", "table"}


def test_an_edit_that_keeps_the_size_and_time_counts_and_a_touch_does_not(tmp_path):
    write(out := OutputFolder(tmp_path, "predict"), "old")
    os.utime(tmp_path / "table", (0, 0))
    out.check()
    status = (tmp_path / "masks/a").stat()
    (tmp_path / "masks/a").write_text("own")
    os.utime(tmp_path / "masks/a", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match="masks/a"):
        out.check()


@pytest.mark.parametrize("step", range(6))
def test_a_run_that_stops_while_moving_in_leaves_no_mixture(tmp_path, monkeypatch, step):
    write(out := OutputFolder(tmp_path / "out", "predict"), "old")
    before, moves, move = texts(out.path), itertools.count(), output_folder.move

    def interrupted(source, target):
        if next(moves) == step:
            shutil.copytree(out.path, tmp_path / "killed")
            raise KeyboardInterrupt
        move(source, target)

    monkeypatch.setattr(output_folder, "move", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(out, "new")
    assert texts(out.path) == before
    out.check(before)

    left = texts(tmp_path / "killed")
    assert left == before or ("table" not in left and len(set(left.values())) <= 1)
    write(OutputFolder(tmp_path / "killed", "predict"), "third", ["table"])
    assert texts(tmp_path / "killed") == {"table": "third"}


def test_an_interrupted_run_leaves_the_names_free(tmp_path):
    out = OutputFolder(tmp_path, "predict")
    with pytest.raises(KeyboardInterrupt), out.staging() as staged:  # noqa: PT012
        (staged / "table").write_text("ours")
        raise KeyboardInterrupt
    (tmp_path / "table").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write(out, "new")


@pytest.mark.parametrize("edit", [None, "later", "later, and copied since"])
def test_a_marker_without_digests_trusts_only_what_is_shown_to_be_unedited(tmp_path, edit):
    (tmp_path / "masks").mkdir()
    mask = Image.fromarray(np.eye(8, dtype=np.uint8))
    mask.save(tmp_path / "masks/a.png", compress_level=6 if edit == "later, and copied since" else 3)
    (tmp_path / "table").write_text("old")
    (tmp_path / OUTPUT_MARKER).write_text(json.dumps(dict.fromkeys(["masks/a.png", "table"], "predict")))
    if edit == "later":
        os.utime(tmp_path / "masks/a.png", (2**31, 2**31))
    write(OutputFolder(tmp_path, "train"), "another command rewrites the marker", ["model"])
    if edit:
        with pytest.raises(InputError, match=r"masks/a\.png, which may have been edited"):
            write(OutputFolder(tmp_path, "predict"), "new", ["table"])
    else:
        write(OutputFolder(tmp_path, "predict"), "new", ["table"])
    assert (tmp_path / "masks/a.png").exists() == bool(edit)


def test_a_full_disk_leaves_the_previous_run_whole(tmp_path, monkeypatch):
    publish(tmp_path)
    before = contents(tmp_path)

    def fill_disk(table, **_):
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
