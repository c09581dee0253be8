import resource
import signal
import sqlite3
from contextlib import closing

import pytest
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_HOME,
    PREFECT_SERVER_DATABASE_CONNECTION_URL,
    temporary_settings,
)

from msmodels.tasks.runtime import task as stage
from msmodels.tasks.runtime.pruning import prune
from msmodels.tasks.runtime.server.startup import prefect_server
from tests.integration.machines import cached_stages, model_bytes

pytestmark = pytest.mark.integration

STAGES = {"classifier": ["features", "weights", "report"], "segmenter": ["context", "classifiers"]}


@pytest.mark.parametrize("kind", STAGES)
def test_a_run_killed_at_several_stages_resumes_to_the_same_model(
    kind, machine, server, training, undisturbed
):
    out = machine.folder / f"killed-{kind}"
    for name in STAGES[kind]:
        machine.tripwire.write_text(f"SIGKILL {name}")
        machine.run(*training[kind], "--out", out, code=-signal.SIGKILL)
        assert not (out / "model.msm").exists()
        assert list(machine.folder.glob("cache/**/.partial-*"))
    machine.run(*training[kind], "--out", out)
    assert model_bytes(out) == model_bytes(undisturbed[kind])
    assert "hold out" in cached_stages(out)
    runs = server.find("flow_runs", flow_runs={"name": {"like_": out.name}}, sort="START_TIME_ASC")
    assert [run["state_name"] for run in runs] == ["Crashed"] * len(STAGES[kind]) + ["Completed"]
    assert not list(machine.folder.glob("cache/**/.partial-*"))


def test_no_temporary_server_outlives_ctrl_c_or_a_kill(machine, training, undisturbed):
    alone = {"PREFECT_API_URL": None, "PREFECT_HOME": str(machine.folder / "prefect")}
    command = (*training["classifier"], "--out", "run")
    machine.tripwire.write_text("SIGINT features")
    printed = machine.run(*command, code=130, **alone)
    assert "Interrupted. The same command resumes" in printed
    assert "KeyboardInterrupt" not in printed
    assert not machine.survivors()

    machine.tripwire.write_text("SIGKILL fit")
    machine.run(*command, code=-signal.SIGKILL, **alone)
    machine.wait_until(lambda: not machine.survivors())

    assert "Traceback" not in machine.run(*command, **alone)
    assert model_bytes(machine.folder / "run") == model_bytes(undisturbed["classifier"])
    with closing(sqlite3.connect(machine.folder / "prefect/prefect.db")) as database:
        runs = database.execute("select state_name from flow_run order by start_time").fetchall()
        last_task = database.execute("select state_name from task_run where name = 'report'").fetchall()
    assert runs == [("Crashed",), ("Crashed",), ("Completed",)]
    assert last_task == [("Completed",)]


def test_ctrl_c_waits_for_a_server_that_is_still_starting(tmp_path):
    """Such a server takes seconds to stop, so only a command that waits for it can leave nothing behind."""
    import psutil

    before, started = set(psutil.Process().children()), set()

    def interrupt():
        started.update(set(psutil.Process().children()) - before)
        raise KeyboardInterrupt

    database = f"sqlite+aiosqlite:///{tmp_path}/prefect.db"
    alone = {PREFECT_HOME: tmp_path, PREFECT_SERVER_DATABASE_CONNECTION_URL: database}
    with (
        temporary_settings(alone, restore_defaults=[PREFECT_API_URL]),
        pytest.raises(KeyboardInterrupt),
        prefect_server(meanwhile=interrupt),
    ):
        pytest.fail("The command went on.")
    assert [process.is_running() for process in started] == [False]


def test_two_runs_share_a_cache_while_it_is_pruned(machine, training, undisturbed, monkeypatch):
    monkeypatch.setenv("MSMODELS_HOME", machine.environment["MSMODELS_HOME"])
    runs = {name: machine.start("msmodels", *training["classifier"], "--out", name) for name in "ab"}
    machine.wait_until(lambda: prune(0) and all(run.poll() is not None for run in runs.values()))
    for name, run in runs.items():
        machine.finish(run)
        assert model_bytes(machine.folder / name) == model_bytes(undisturbed["classifier"])


def test_a_full_disk_is_named_and_spoils_neither_the_cache_nor_the_last_model(
    command, training, undisturbed, tmp_path, cache_home, monkeypatch
):
    """A limit on the size of files makes writes stop part-way, as a full disk does."""
    monkeypatch.setattr(stage, "RETRY_DELAYS", [0.0])
    train, out = (*training["classifier"], "--out", tmp_path / "run"), tmp_path / "run"

    def refused(largest_file):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
        try:
            return command(*train, code=1).splitlines()[-1]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    command(*training["classifier"], "--out", out, "--holdout", 0, "--descriptors", "pixels")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    for largest_file in (500, 50_000):
        message = refused(largest_file)
        assert str(cache_home) in message
        assert "cache prune" in message
    command(*training["classifier"], "--out", tmp_path / "elsewhere")
    assert model_bytes(tmp_path / "elsewhere") == model_bytes(undisturbed["classifier"])
    assert str(out) in refused(50_000)
    assert {path.name: path.read_bytes() for path in out.iterdir() if path.name[0] != "."} == {
        name: content for name, content in before.items() if name[0] != "."
    }
    assert not list(out.glob(".partial-*"))
