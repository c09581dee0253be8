import errno
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from msmodels.errors import InputError
from msmodels.flows.cli import main
from msmodels.output_marker import OUTPUT_MARKER, file_digest
from msmodels.tasks.known_models import known_version
from msmodels.tasks.shelf import BASELINE_FILES, IN_USE, MODEL, Shelf
from msmodels.tasks.version_history import Event, baselines_of

COMMAND = "retrain classifier"
ACTIONS = ("promoted", "promoted", "set aside", "promoted")


@pytest.fixture(autouse=True, scope="module")
def _any_number_opens_as_a_model():
    """Models here are their version's number, which saves training and importing the learners."""

    def load(path):
        if not path.read_text().isdecimal():
            raise InputError(f"{path} is not a model file.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("msmodels.model_file.models.load", load)
        yield


def new_version(shelf, action, baselines=None):
    version = shelf.next_version()
    folder = shelf.version_folder(version)
    folder.mkdir(parents=True)
    for name in {*IN_USE, *BASELINE_FILES}:
        (folder / name).write_text(str(version))
    (folder / "manifest.json").write_text(json.dumps({"command": COMMAND}))
    digest = file_digest(folder / MODEL)
    return Event(action, version, digest, "A reason.", f"data {version}", baselines=baselines)


def add(shelf, action, baselines=None):
    shelf.record(new_version(shelf, action, baselines))


def as_first_released(shelf):
    """A history without baselines, and a marker without digests."""
    events = [asdict(new_version(shelf, action)) for action in ACTIONS]
    for name in IN_USE:
        shutil.copyfile(shelf.version_folder(4) / name, shelf.folder / name)
    history = [{key: value for key, value in event.items() if key != "baselines"} for event in events]
    (shelf.folder / "history.json").write_text(json.dumps(history))
    owners = dict.fromkeys(("history.json", "versions", *IN_USE), COMMAND)
    (shelf.folder / OUTPUT_MARKER).write_text(json.dumps(owners))


@pytest.fixture(params=["today", "first release"])
def shelf(request, tmp_path):
    shelf = Shelf(tmp_path, COMMAND)
    if request.param == "first release":
        as_first_released(shelf)
    else:
        for action in ACTIONS:
            add(shelf, action)
    return shelf


def in_use(shelf):
    """The version on which the model, its report and the history agree."""
    (version,) = {shelf.in_use().version, *(int((shelf.folder / name).read_text()) for name in IN_USE)}
    return version


def roll_back(shelf, *flags):
    return main(["rollback", str(shelf.folder), *flags]), in_use(shelf)


def test_each_rollback_goes_one_promotion_further_back(shelf, capsys):
    assert [roll_back(shelf) for _ in range(3)] == [(0, 2), (0, 1), (1, 1)]
    assert "Version 1 replaced no other" in capsys.readouterr().err
    assert shelf.has_seen("data 4")
    models = {event.version: event.model for event in shelf.history()}
    for version in (2, 4):
        (shelf.version_folder(version) / "manifest.json").unlink()
    assert "version 4, which was rolled back" in known_version(shelf, models[4], [], {})[1]
    assert "version 1, which is in use" in known_version(shelf, models[1], [], {})[1]
    assert known_version(shelf, models[3], [], {}) is None


def test_a_withdrawn_version_is_passed_over_later(shelf):
    roll_back(shelf)
    add(shelf, "promoted")
    assert roll_back(shelf) == (0, 2)


def test_any_version_can_be_named_and_that_can_be_undone(shelf):
    assert [roll_back(shelf, "--to", "3"), roll_back(shelf)] == [(0, 3), (0, 4)]


def test_a_rollback_brings_back_the_baselines_and_accepting_a_version_clears_them(shelf):
    assert baselines_of(shelf.history()) == [1, 2]
    add(shelf, "promoted", baselines=[2])
    assert baselines_of(shelf.history()) == [2]
    roll_back(shelf)
    assert baselines_of(shelf.history()) == [1, 2]
    roll_back(shelf, "--to", "3")
    assert baselines_of(shelf.history()) == []


def test_a_baseline_outlives_its_folder_until_it_is_no_longer_needed(shelf):
    add(shelf, "promoted", baselines=[2])
    shutil.rmtree(shelf.version_folder(2))
    assert (shelf.baseline_folder(2) / MODEL).read_text() == "2"
    add(shelf, "promoted", baselines=[5])
    add(shelf, "promoted", baselines=[5])
    assert shelf.baseline_folder(2) is None


def test_a_version_that_is_gone_leaves_the_model_in_place(shelf, capsys):
    shutil.rmtree(shelf.version_folder(2))
    assert roll_back(shelf) == roll_back(shelf, "--to", "9") == (1, 4)
    printed = capsys.readouterr().err
    assert "0002 no longer holds" in printed
    assert "no version 9" in printed
    assert len(shelf.history()) == 4


@pytest.mark.parametrize("content", ["", "1"])
def test_a_damaged_or_exchanged_model_is_not_installed(shelf, capsys, content):
    (shelf.version_folder(2) / MODEL).write_text(content)
    assert roll_back(shelf) == (1, 4)
    assert "damaged or changed" in capsys.readouterr().err


def test_without_a_history_numbers_go_on_and_the_model_stays_in_use(shelf, capsys):
    roll_back(shelf)
    (shelf.folder / "history.json").unlink()
    shutil.rmtree(shelf.version_folder(4))
    assert shelf.repair()
    assert (in_use(shelf), shelf.next_version()) == (2, 5)
    (shelf.version_folder(3) / MODEL).write_text("damaged")
    assert [roll_back(shelf, "--to", "3"), roll_back(shelf, "--to", "1")] == [(1, 2), (0, 1)]
    assert "not a model file" in capsys.readouterr().err


def test_a_model_with_neither_history_nor_versions_is_not_replaced(shelf):
    (shelf.folder / "history.json").unlink()
    shutil.rmtree(shelf.folder / "versions")
    with pytest.raises(InputError, match="will not be replaced"):
        shelf.repair()


@pytest.mark.parametrize("name", [MODEL, "report.html"])
def test_a_file_that_the_user_changed_is_kept(shelf, capsys, name):
    (shelf.folder / name).write_text("mine")
    assert main(["rollback", str(shelf.folder)]) == 1
    assert name in capsys.readouterr().err
    with pytest.raises(InputError, match=name):
        add(shelf, "promoted")
    assert (shelf.folder / name).read_text() == "mine"
    (shelf.folder / name).unlink()
    assert shelf.repair()
    assert in_use(shelf) == 4


def test_a_folder_copied_without_its_hidden_files_can_be_rolled_back(shelf):
    (shelf.folder / OUTPUT_MARKER).unlink()
    assert roll_back(shelf) == (0, 2)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("name", ["history.json", MODEL])
def test_a_failed_rollback_changes_nothing(shelf, monkeypatch, name, error):
    move = Path.replace

    def failing(source, target):
        if target == shelf.folder / name:
            raise error
        return move(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    code, version = roll_back(shelf)
    assert code
    assert version == 4


@pytest.mark.parametrize("name", IN_USE)
def test_a_disk_that_fills_up_leaves_model_history_and_report_together(shelf, monkeypatch, name):
    copy = shutil.copyfile

    def filling(source, target, **options):
        if Path(target).name == name:
            Path(target).touch()
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target, **options)

    event = new_version(shelf, "promoted")
    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises((InputError, OSError), match="space"):
        shelf.record(event)
    assert in_use(shelf) == 4


@pytest.mark.parametrize("name", IN_USE)
def test_a_killed_rollback_is_finished_by_the_next(shelf, monkeypatch, tmp_path_factory, name):
    killed, move = Shelf(tmp_path_factory.mktemp("killed")), Path.replace

    def copying_first(source, target):
        if target == shelf.folder / name:
            shutil.copytree(shelf.folder, killed.folder, dirs_exist_ok=True)
        return move(source, target)

    monkeypatch.setattr(Path, "replace", copying_first)
    roll_back(shelf)
    assert (killed.folder / MODEL).read_text() == "4"
    assert roll_back(killed) == (0, 2)


def test_another_folder_is_refused(tmp_path, capsys):
    assert main(["rollback", str(tmp_path)]) == 1
    assert "holds no versions" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
