import pytest

from msmodels.errors import InputError
from msmodels.reading.listing import Entry
from msmodels.reading.settings import ImageReading
from msmodels.tasks.score_history import COLUMNS, HISTORY, ScoreHistory, failure_stamp


def add(history, path, stamp):
    row = {"batch": str(history.next_batch()), "path": f'"{path}"', "stamp": stamp}
    table = history.folder / "rows.csv"
    table.write_text(f"{','.join(COLUMNS)}\n{','.join(row.get(name, '') for name in COLUMNS)}\n", "utf-8")
    history.append(table)


def test_a_history_that_a_spreadsheet_has_saved_goes_on(tmp_path):
    history, (first, second) = ScoreHistory(tmp_path), (Entry(tmp_path / name, name) for name in ("é,a", "b"))
    add(history, first.path, "1@1")
    path = tmp_path / HISTORY
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"," * (len(COLUMNS) - 1))
    add(history, second.path, "2@2")
    assert history.next_batch() == 3
    assert history.unscored({first: "1@1", second: "2@3"}, ImageReading()) == {second: "2@3"}


def test_a_history_with_other_columns_is_refused(tmp_path):
    (tmp_path / HISTORY).write_text(";".join(COLUMNS))
    with pytest.raises(InputError, match="has been edited"):
        ScoreHistory(tmp_path).next_batch()


def test_a_failed_image_is_tried_again_once_its_cause_may_have_gone(tmp_path):
    history, entry, reading = ScoreHistory(tmp_path), Entry(tmp_path / "a.tif", "a.tif"), ImageReading()
    entry.path.touch()
    add(history, entry.path, failure_stamp(entry, "0@1", reading))
    assert not history.unscored({entry: "0@1"}, reading)
    assert history.unscored({entry: "0@1"}, ImageReading(pages="depth"))
    entry.path.chmod(0o400)
    assert history.unscored({entry: "0@1"}, reading)
