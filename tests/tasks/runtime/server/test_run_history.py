import asyncio
from datetime import timedelta

import pytest
from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Completed, Running

from msmodels.flows.runtime.pipeline import pipeline
from msmodels.tasks.runtime.server import run_history


@pytest.mark.usefixtures("prefect_api")
def test_only_our_own_surplus_and_old_runs_are_deleted(monkeypatch):
    ours, users = pipeline("history")(lambda settings: None), flow(name="history")(lambda: None)
    runs = {
        "the user's": (users, Completed()),
        "running": (ours, Running()),
        "first": (ours, Completed()),
        "second": (ours, Completed()),
        "idle": (ours, Completed(name="Idle")),
    }
    with get_client(sync_client=True) as client:
        ids = [
            client.create_flow_run(owner, name=name, state=state).id for name, (owner, state) in runs.items()
        ]

        def left_with(limit, value):
            monkeypatch.setattr(run_history, limit, value)
            asyncio.run(run_history.delete_old_runs())
            return {
                run.name for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(id={"any_": ids}))
            }

        assert left_with("MAX_RUNS", 1) == {"the user's", "running", "second", "idle"}
        assert left_with("MAX_AGE", timedelta(0)) == {"the user's", "running"}
