import os
import shutil
import time
import unicodedata
from dataclasses import replace

import pandas as pd
import pytest

from msmodels.errors import InputError
from msmodels.reading.finding.listing import Entry, display_name
from msmodels.tasks.operations.score_history import COLUMNS, HISTORY, ScoreHistory
from msmodels.tasks.outputs.csv_writing import csv_bytes


@pytest.fixture
def history(tmp_path):
    return ScoreHistory(tmp_path / "out", tmp_path, "model", "settings")


def add(history, entry, stamp):
    row = {"batch": history.next_batch(), "path": display_name(str(entry.path)), "stamp": stamp}
    history.append(csv_bytes(pd.DataFrame([row]).reindex(columns=COLUMNS)))


def entries(history, *names):
    return [Entry(history.inbox / name, display_name(name)) for name in names]


def test_a_history_that_a_spreadsheet_has_saved_goes_on(history):
    first, second = entries(history, "é,a", "b")
    add(history, first, history.stamp(first, "1"))
    path = history.folder / HISTORY
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"," * (len(COLUMNS) - 1))
    add(history, second, history.stamp(second, "2"))
    assert history.next_batch() == 3
    assert history.unscored({first: "1", second: "3"}) == {second: "3"}


def test_a_history_with_other_columns_is_refused(history):
    history.folder.mkdir()
    (history.folder / HISTORY).write_text(";".join(COLUMNS))
    with pytest.raises(InputError, match="has been edited"):
        history.next_batch()


def test_a_failed_image_is_tried_again_once_its_cause_may_have_gone(history):
    (entry,) = entries(history, "a.tif")
    entry.path.touch()
    add(history, entry, history.stamp(entry, "0", failed=True))
    assert not history.unscored({entry: "0"})
    assert replace(history, settings="other").unscored({entry: "0"})
    assert replace(history, model="other").unscored({entry: "0"})
    entry.path.chmod(0o400)
    assert history.unscored({entry: "0"})


def test_any_name_is_scored_once_also_if_the_inbox_moves(history):
    names = ["a\rb", "a\nb", "é", unicodedata.normalize("NFD", "é"), os.fsdecode(b"\xff"), r"\xff"]
    digests = {entry: str(number) for number, entry in enumerate(entries(history, *names))}
    for entry, digest in digests.items():
        assert entry in history.unscored(digests)
        add(history, entry, history.stamp(entry, digest))
    assert not history.unscored(digests)
    assert len(pd.read_csv(history.folder / HISTORY)) == len(names)
    moved = replace(history, inbox=history.inbox / "restored")
    assert not moved.unscored(dict(zip(entries(moved, *names), digests.values(), strict=True)))


def test_a_number_is_not_used_again_when_the_history_or_the_batches_are_archived(history):
    history.batch_folder(7).mkdir(parents=True)
    (history.batch_folder(7) / "predictions.csv").touch()
    assert history.next_batch() == 8
    history.reserve_batch(8)
    shutil.rmtree(history.folder / "batches")
    assert history.next_batch() == 9


def test_rows_that_hold_only_a_size_and_time_are_bound_to_the_file_s_content(history):
    kept, changed, disguised = entries(history, "kept", "changed", "disguised")
    for entry in (kept, changed, disguised):
        entry.path.touch()
        add(history, entry, f"0@{entry.path.stat().st_mtime_ns}")
    changed.path.write_text("more")
    time.sleep(0.02)
    os.utime(disguised.path, ns=(0, disguised.path.stat().st_mtime_ns))
    assert list(history.unscored({kept: "1", changed: "2", disguised: "3"})) == [changed, disguised]
    assert history.unscored({kept: "3"})
    os.utime(kept.path, (0, 0))
    assert not history.unscored({kept: "1"})
