"""Deletes our old runs from the database of a server that we started. A user's own flows may share it."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from prefect.server.database import provide_database_interface
from prefect.server.schemas.states import TERMINAL_STATES

from msmodels.tasks import FLOW_VERSION

MAX_AGE = timedelta(days=90)
MAX_RUNS = 100
"""For each flow and final state, so that idle runs do not push out those that did something."""

_RUNS_AT_ONCE = 50


async def delete_old_runs() -> None:
    """With their tasks, logs and artifacts. Prefect itself deletes events after a week."""
    db = provide_database_interface()
    run = db.FlowRun
    # A scheduled run that is cancelled before it starts has no version.
    deployed = sa.select(db.Deployment.id).where(db.Deployment.entrypoint.startswith("msmodels."))
    ours = sa.or_(run.flow_version == FLOW_VERSION, run.deployment_id.in_(deployed))
    ended = run.state_timestamp
    rank = sa.func.row_number().over(partition_by=[run.flow_id, run.state_name], order_by=ended.desc())
    runs = (
        sa.select(run.id, ended.label("ended"), rank.label("rank"))
        .where(ours, run.state_type.in_(TERMINAL_STATES), run.parent_task_run_id.is_(None))
        .subquery()
    )
    is_old = sa.or_(runs.c.rank > MAX_RUNS, runs.c.ended < datetime.now(UTC) - MAX_AGE)
    async with db.session_context() as session:
        old = (await session.scalars(sa.select(runs.c.id).where(is_old))).all()
    for start in range(0, len(old), _RUNS_AT_ONCE):
        batch = old[start : start + _RUNS_AT_ONCE]
        async with db.session_context(begin_transaction=True) as session:
            for table in (db.Log, db.Artifact, db.ArtifactCollection):
                await session.execute(sa.delete(table).where(table.flow_run_id.in_(batch)))
            await session.execute(sa.delete(run).where(run.id.in_(batch)))
