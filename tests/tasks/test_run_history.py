import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Completed, Running

from msmodels.flows.pipeline import pipeline
from msmodels.tasks import run_history


@pytest.mark.usefixtures("prefect_api")
def test_only_our_own_old_and_surplus_runs_are_deleted(monkeypatch):
    monkeypatch.setattr(run_history, "MAX_RUNS", 2)
    ours, users = pipeline("history")(lambda settings: None), flow(name="history")(lambda: None)
    with get_client(sync_client=True) as client:

        def run(name, owner, days, kind=Completed, label=None):
            when = datetime.now(UTC) - timedelta(days=days)
            return client.create_flow_run(owner, name=name, state=kind(timestamp=when, name=label)).id

        made = [
            *(run(f"day {days}", ours, days) for days in (1, 2, 3)),
            *(run(f"idle {days}", ours, days, label="Idle") for days in (4, 100)),
            run("running", ours, 100, Running),
            run("the user's", users, 100),
        ]
        asyncio.run(run_history.delete_old_runs())
        left = client.read_flow_runs(flow_run_filter=FlowRunFilter(id={"any_": made}))
    assert {each.name for each in left} == {"day 1", "day 2", "idle 4", "running", "the user's"}
