import json
import signal

import pytest

pytestmark = pytest.mark.integration

STAGES = {"classifier": ["features", "matrices", "fit"], "segmenter": ["STAGE1", "STAGE2"]}


def model(run):
    return (run / "model.msm").read_bytes()


def cached_stages(run):
    return {
        stage["name"]
        for stage in json.loads((run / "manifest.json").read_text())["stages"]
        if stage["cached"]
    }


@pytest.mark.parametrize("kind", STAGES)
def test_a_run_killed_at_several_stages_resumes_to_the_same_model(
    kind, machine, server, training, undisturbed
):
    out = machine.folder / f"killed-{kind}"
    for stage in STAGES[kind]:
        machine.tripwire.write_text(f"SIGKILL {stage}")
        machine.run(*training[kind], "--out", out, code=-signal.SIGKILL)
        assert not (out / "model.msm").exists()
    machine.run(*training[kind], "--out", out)
    assert model(out) == model(undisturbed[kind])
    assert "normalize" in cached_stages(out) or "hold out" in cached_stages(out)
    runs = server.find("flow_runs", flow_runs={"name": {"like_": out.name}}, sort="START_TIME_ASC")
    assert [run["state_name"] for run in runs] == ["Crashed"] * len(STAGES[kind]) + ["Completed"]

    assert list(machine.folder.glob("cache/**/.partial-*"))
    machine.run("cache", "prune")
    assert not list(machine.folder.glob("cache/**/.partial-*"))


def test_no_temporary_server_outlives_ctrl_c_or_a_kill(machine, training, undisturbed):
    alone = {"PREFECT_API_URL": None, "PREFECT_HOME": str(machine.folder / "prefect")}
    command = (*training["classifier"], "--out", "run")
    machine.tripwire.write_text("SIGINT features")
    printed = machine.run(*command, code=130, **alone)
    assert printed.splitlines() == ["Interrupted. The same command picks up from the last finished stage."]
    assert not machine.survivors()

    machine.tripwire.write_text("SIGKILL fit")
    machine.run(*command, code=-signal.SIGKILL, **alone)
    machine.wait_until(lambda: not machine.survivors())

    machine.run(*command)
    assert model(machine.folder / "run") == model(undisturbed["classifier"])


def test_two_runs_share_a_cache_while_it_is_pruned(machine, training, undisturbed, monkeypatch):
    from msmodels.tasks.cache import prune

    monkeypatch.setenv("MSMODELS_HOME", machine.environment["MSMODELS_HOME"])
    runs = {name: machine.start("msmodels", *training["classifier"], "--out", name) for name in "ab"}
    machine.wait_until(lambda: prune(0) and all(run.poll() is not None for run in runs.values()))
    for name, run in runs.items():
        machine.finish(run)
        assert model(machine.folder / name) == model(undisturbed["classifier"])
