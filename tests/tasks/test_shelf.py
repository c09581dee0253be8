import shutil

import pytest

from msmodels.flows.cli import main
from msmodels.tasks.shelf import IN_USE, Event, Shelf


def add(shelf, action):
    version = shelf.next_version()
    shelf.version_folder(version).mkdir(parents=True)
    for name in IN_USE:
        (shelf.version_folder(version) / name).write_text(str(version))
    shelf.record(Event(action, version, f"model {version}", "A reason.", f"data {version}"))


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path)
    for action in ("promoted", "promoted", "set aside", "promoted"):
        add(shelf, action)
    return shelf


def roll_back(shelf, *flags):
    return main(["rollback", str(shelf.folder), *flags]), int((shelf.folder / "model.msm").read_text())


def test_each_rollback_goes_one_promotion_further_back(shelf, capsys):
    assert [roll_back(shelf) for _ in range(3)] == [(0, 2), (0, 1), (1, 1)]
    assert "Version 1 replaced no other" in capsys.readouterr().err
    assert shelf.has_seen("data 4")
    assert "version 4, which was rolled back" in shelf.known("model 4")[1]
    assert "version 1, which is in use" in shelf.known("model 1")[1]
    assert shelf.known("model 3") is None


def test_a_withdrawn_version_is_passed_over_later(shelf):
    roll_back(shelf)
    add(shelf, "promoted")
    assert roll_back(shelf) == (0, 2)


def test_any_version_can_be_named_and_that_can_be_undone(shelf):
    assert [roll_back(shelf, "--to", "3"), roll_back(shelf)] == [(0, 3), (0, 4)]


def test_a_version_that_is_gone_leaves_the_model_in_place(shelf, capsys):
    shutil.rmtree(shelf.version_folder(2))
    assert roll_back(shelf) == roll_back(shelf, "--to", "9") == (1, 4)
    printed = capsys.readouterr().err
    assert "0002 no longer holds" in printed
    assert "no version 9" in printed
    assert len(shelf.history()) == 4


def test_another_folder_is_refused(tmp_path, capsys):
    assert main(["rollback", str(tmp_path)]) == 1
    assert "holds no versions" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
