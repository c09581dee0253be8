"""What a run shows in the Prefect UI."""

import time
from contextlib import suppress

import pytest
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.flow_engine import run_flow
from prefect.logging.loggers import flow_run_logger
from prefect.runtime import flow_run

from msmodels.errors import InputError
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.flows.settings import DemoSettings
from msmodels.tasks.reports import artifacts
from msmodels.tasks.runtime.task_log import current_task_log, expect


@pipeline("form")
def form(settings: SegmenterSettings) -> str:
    return "Trained."


@pytest.fixture
def client(prefect_api):
    with get_client(sync_client=True) as client:
        yield client


def artifacts_of(client, run_id):
    found = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [run_id]}))
    return {artifact.key: artifact for artifact in found}


def submit(client, name, **settings):
    """Run the form's flow as the process of a deployment does."""
    deployment = client.create_deployment(client.create_flow(form), "form")
    run = client.create_flow_run_from_deployment(deployment, name=name, parameters={"settings": settings})
    with suppress(InputError):
        run_flow(form, run, error_logger=flow_run_logger(run))
    return client.read_flow_run(run.id)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "“Images”: {}/nowhere does not exist."),
        ({"holdout": 2}, "“Holdout” cannot be 2: it should be less than 1."),
        ({"reading": {"classes": ["cell"]}}, "“Classes” (under Reading) cannot be "),
    ],
)
def test_bad_input_names_its_field_without_a_traceback(settings, message, client, tmp_path, caplog):
    paths = {"images": tmp_path / "nowhere", "masks": tmp_path, "out": tmp_path / "out"}
    run = submit(client, "As I typed it", **{name: str(path) for name, path in paths.items()}, **settings)
    assert run.state.is_failed()
    assert run.state.message.startswith(message.format(tmp_path))
    assert artifacts_of(client, run.id)["form-problems"].data == artifacts.as_text(run.state.message)
    assert message.format(tmp_path)[:20] in caplog.text
    assert not [record for record in caplog.records if record.exc_info]
    assert run.name == "As I typed it"


def test_a_name_that_prefect_made_up_gains_the_input_and_output(client):
    assert submit(client, "Tasty-Otter", images="/a/b", masks="/a/c", out="d").name == "Tasty-Otter: b → d"


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_bar_is_full_only_when_the_run_has_finished(interrupted, client, tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "SECONDS_BETWEEN_UPDATES", 0.01)
    runs = []

    def bar():
        found = artifacts_of(client, runs[0])["halves-progress"]
        return found.data, found.description

    @pipeline("halves")
    def halves(settings: DemoSettings) -> None:
        runs.append(flow_run.id)
        expect(["first", "second"])
        for done in (0, 4):
            current_task_log().progress.update("first", done, 4)
        deadline = time.monotonic() + 60
        while bar() != (50, "Running: first, 4 of 4 done"):
            assert time.monotonic() < deadline, bar()
            time.sleep(0.05)
        if interrupted:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        halves(DemoSettings(out=tmp_path))
    assert bar() == ((50, "Stopped at: first, 4 of 4 done") if interrupted else (100, "Finished"))
