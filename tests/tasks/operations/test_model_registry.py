import errno
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from msmodels.errors import InputError
from msmodels.flows.cli import main
from msmodels.model_file.archive import MODEL_FILE
from msmodels.output_marker import OUTPUT_MARKER, file_digest
from msmodels.tasks.operations.model_registry import (
    BASELINE_FILES,
    IN_USE,
    Event,
    ModelRegistry,
    baselines_of,
)
from msmodels.tasks.operations.promote import known_version

COMMAND = "retrain classifier"
ACTIONS = ("promoted", "promoted", "set aside", "promoted")


@pytest.fixture(autouse=True, scope="module")
def _any_number_opens_as_a_model():
    """Models here are their version's number, which saves training and importing the learners."""

    def load(path):
        if not path.read_text().isdecimal():
            raise InputError(f"{path} is not a model file.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("msmodels.loading.load", load)
        yield


def new_version(registry, action, baselines=None):
    version = registry.next_version()
    folder = registry.version_folder(version)
    folder.mkdir(parents=True)
    for name in {*IN_USE, *BASELINE_FILES}:
        (folder / name).write_text(str(version))
    (folder / "manifest.json").write_text(json.dumps({"command": COMMAND}))
    digest = file_digest(folder / MODEL_FILE)
    return Event(action, version, digest, "A reason.", f"data {version}", baselines=baselines)


def add(registry, action, baselines=None):
    registry.record(new_version(registry, action, baselines))


def as_first_released(registry):
    """A history without baselines, and a marker without digests."""
    events = [asdict(new_version(registry, action)) for action in ACTIONS]
    for name in IN_USE:
        shutil.copyfile(registry.version_folder(4) / name, registry.folder / name)
    history = [{key: value for key, value in event.items() if key != "baselines"} for event in events]
    (registry.folder / "history.json").write_text(json.dumps(history))
    owners = dict.fromkeys(("history.json", "versions", *IN_USE), COMMAND)
    (registry.folder / OUTPUT_MARKER).write_text(json.dumps(owners))


@pytest.fixture(params=["today", "first release"])
def registry(request, tmp_path):
    registry = ModelRegistry(tmp_path, COMMAND)
    if request.param == "first release":
        as_first_released(registry)
    else:
        for action in ACTIONS:
            add(registry, action)
    return registry


def in_use(registry):
    """The version on which the model, its report and the history agree."""
    (version,) = {registry.in_use().version, *(int((registry.folder / name).read_text()) for name in IN_USE)}
    return version


def roll_back(registry, *flags):
    return main(["rollback", str(registry.folder), *flags]), in_use(registry)


def test_each_rollback_goes_one_promotion_further_back(registry, capsys):
    assert [roll_back(registry) for _ in range(3)] == [(0, 2), (0, 1), (1, 1)]
    assert "Version 1 replaced no other" in capsys.readouterr().err
    assert registry.has_seen("data 4")
    models = {event.version: event.model for event in registry.history()}
    for version in (2, 4):
        (registry.version_folder(version) / "manifest.json").unlink()
    assert "version 4, which was rolled back" in known_version(registry, models[4], [], {})[1]
    assert "version 1, which is in use" in known_version(registry, models[1], [], {})[1]
    assert known_version(registry, models[3], [], {}) is None


def test_the_latest_report_is_also_that_of_a_version_set_aside(registry):
    add(registry, "set aside")
    assert roll_back(registry) == (0, 2)
    assert (registry.folder / "latest.html").read_text() == "5"


def test_a_withdrawn_version_is_passed_over_later(registry):
    roll_back(registry)
    add(registry, "promoted")
    assert roll_back(registry) == (0, 2)


def test_any_version_can_be_named_and_that_can_be_undone(registry):
    assert [roll_back(registry, "--to", "3"), roll_back(registry)] == [(0, 3), (0, 4)]


def test_a_rollback_brings_back_the_baselines_and_accepting_a_version_clears_them(registry):
    assert baselines_of(registry.history()) == [1, 2]
    add(registry, "promoted", baselines=[2])
    assert baselines_of(registry.history()) == [2]
    roll_back(registry)
    assert baselines_of(registry.history()) == [1, 2]
    roll_back(registry, "--to", "3")
    assert baselines_of(registry.history()) == []


def test_a_baseline_outlives_its_folder_until_it_is_no_longer_needed(registry):
    add(registry, "promoted", baselines=[2])
    shutil.rmtree(registry.version_folder(2))
    assert (registry.baseline_folder(2) / MODEL_FILE).read_text() == "2"
    add(registry, "promoted", baselines=[5])
    add(registry, "promoted", baselines=[5])
    assert registry.baseline_folder(2) is None


def test_a_version_that_is_gone_leaves_the_model_in_place(registry, capsys):
    shutil.rmtree(registry.version_folder(2))
    assert roll_back(registry) == roll_back(registry, "--to", "9") == (1, 4)
    printed = capsys.readouterr().err
    assert "0002 no longer holds" in printed
    assert "no version 9" in printed
    assert len(registry.history()) == 4


@pytest.mark.parametrize("content", ["", "1"])
def test_a_damaged_or_exchanged_model_is_not_installed(registry, capsys, content):
    (registry.version_folder(2) / MODEL_FILE).write_text(content)
    assert roll_back(registry) == (1, 4)
    assert "damaged or changed" in capsys.readouterr().err


def test_without_a_history_numbers_go_on_and_the_model_stays_in_use(registry, capsys):
    roll_back(registry)
    (registry.folder / "history.json").unlink()
    shutil.rmtree(registry.version_folder(4))
    assert registry.repair()
    assert (in_use(registry), registry.next_version()) == (2, 5)
    (registry.version_folder(3) / MODEL_FILE).write_text("damaged")
    assert [roll_back(registry, "--to", "3"), roll_back(registry, "--to", "1")] == [(1, 2), (0, 1)]
    assert "not a model file" in capsys.readouterr().err


def test_a_model_with_neither_history_nor_versions_is_not_replaced(registry):
    (registry.folder / "history.json").unlink()
    shutil.rmtree(registry.folder / "versions")
    with pytest.raises(InputError, match="will not be replaced"):
        registry.repair()


@pytest.mark.parametrize("name", [MODEL_FILE, "report.html"])
def test_a_file_that_the_user_changed_is_kept(registry, capsys, name):
    (registry.folder / name).write_text("mine")
    assert main(["rollback", str(registry.folder)]) == 1
    assert name in capsys.readouterr().err
    with pytest.raises(InputError, match=name):
        add(registry, "promoted")
    assert (registry.folder / name).read_text() == "mine"
    (registry.folder / name).unlink()
    assert registry.repair()
    assert in_use(registry) == 4


def test_a_folder_copied_without_its_hidden_files_can_be_rolled_back(registry):
    (registry.folder / OUTPUT_MARKER).unlink()
    assert roll_back(registry) == (0, 2)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("name", ["history.json", MODEL_FILE])
def test_a_failed_rollback_changes_nothing(registry, monkeypatch, name, error):
    move = Path.replace

    def failing(source, target):
        if target == registry.folder / name:
            raise error
        return move(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    code, version = roll_back(registry)
    assert code
    assert version == 4


@pytest.mark.parametrize("name", IN_USE)
def test_a_disk_that_fills_up_leaves_model_history_and_report_together(registry, monkeypatch, name):
    copy = shutil.copyfile

    def filling(source, target, **options):
        if Path(target).name == name:
            Path(target).touch()
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target, **options)

    event = new_version(registry, "promoted")
    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises((InputError, OSError), match="space"):
        registry.record(event)
    assert in_use(registry) == 4


@pytest.mark.parametrize("name", IN_USE)
def test_a_killed_rollback_is_finished_by_the_next(registry, monkeypatch, tmp_path_factory, name):
    killed, move = ModelRegistry(tmp_path_factory.mktemp("killed")), Path.replace

    def copying_first(source, target):
        if target == registry.folder / name:
            shutil.copytree(registry.folder, killed.folder, dirs_exist_ok=True)
        return move(source, target)

    monkeypatch.setattr(Path, "replace", copying_first)
    roll_back(registry)
    assert (killed.folder / MODEL_FILE).read_text() == "4"
    assert roll_back(killed) == (0, 2)


def test_another_folder_is_refused(tmp_path, capsys):
    assert main(["rollback", str(tmp_path)]) == 1
    assert "holds no versions" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
