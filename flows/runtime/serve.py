"""``msmodels serve``: every flow as a deployment, with a form in the Prefect UI, and the user's schedules."""

import asyncio
import sys
from contextlib import suppress
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron, Interval
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from msmodels.errors import InputError
from msmodels.flows.cli import COMMANDS
from msmodels.flows.runtime.serve_settings import ON_DEMAND, Schedule, ServeSettings, duration
from msmodels.tasks.runtime.server.access import chosen_password, password_file
from msmodels.tasks.runtime.server.startup import prefect_server

SECONDS_BETWEEN_POLLS = 1
# A run that is due while the last is still running is dropped: the next one sees the same files.
ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


def flows() -> dict[str, Flow[..., Any]]:
    """Every flow, by the command that runs it."""
    return {words: command.load_flow() for words, command in COMMANDS.items() if command.flow}


def serve(settings: ServeSettings) -> None:
    """Run deployments until interrupted, and then pause their schedules."""
    schedules = settings.read_schedules()
    deployments = [_scheduled(schedule) for schedule in schedules]
    has_stored_password = not (get_current_settings().api.url or chosen_password())
    with prefect_server(meanwhile=flows, ui_port=settings.port):
        runner = Runner("msmodels", query_seconds=SECONDS_BETWEEN_POLLS, prefetch_seconds=0)
        for words, flow in flows().items():
            for name in _on_demand_names(flow):
                runner.add_deployment(_deployment(words, name))
        for schedule, deployment in zip(schedules, deployments, strict=True):
            _reset_concurrency_limit(runner.add_deployment(deployment))
            _announce(schedule)
        login = _where_password_is() if has_stored_password else ""
        print(
            f"The Prefect UI is at {get_current_settings().ui_url}. Ctrl-C stops serving.{login}", flush=True
        )
        with suppress(KeyboardInterrupt):
            asyncio.run(runner.start())


def _on_demand_names(flow: Flow[..., Any]) -> list[str]:
    """The UI titles a deployment by its name alone, so that holds the flow's.

    A server may also have the first release's, whose runs would wait for ever if it were not served.
    """
    names = [f"{flow.name}-{ON_DEMAND}"]
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        names.append(client.read_deployment_by_name(f"{flow.name}/{ON_DEMAND}").name)
    return names


def _where_password_is() -> str:
    """Only a terminal is shown the password, since others may be able to read a log."""
    shown = f": {password_file().read_text()}" if sys.stdout.isatty() else "."
    return f"\nLog in with the password in {password_file()}{shown}"


def _deployment(words: str, name: str, **options: Any) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flows()[words],
        name,
        description=COMMANDS[words].summary,
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )


def _scheduled(schedule: Schedule) -> RunnerDeployment:
    timing = schedule.timing
    try:
        when = (
            Interval(duration(timing.every))
            if timing.every
            else Cron(timing.cron or "", timezone=timing.timezone.key)
        )
    except ValueError:
        raise InputError(
            f"[{schedule.name}] cron cannot be {timing.cron!r}. Write it like '0 2 * * *'."
        ) from None
    return _deployment(
        timing.flow,
        schedule.name,
        schedule=when,
        parameters={"settings": schedule.settings.model_dump(mode="json", exclude_defaults=True)},
        concurrency_limit=ONE_AT_A_TIME,
    )


def _reset_concurrency_limit(deployment_id: object) -> None:
    """A server that died during a run counts it as running for ever, and would cancel all later ones."""
    with get_client(sync_client=True) as client:
        client.update_global_concurrency_limit(
            f"deployment:{deployment_id}", GlobalConcurrencyLimitUpdate(active_slots=0)
        )


def _announce(schedule: Schedule) -> None:
    """Print the schedule. One that cannot run now is still served, because its paths may appear later."""
    timing = schedule.timing
    when = f"every {timing.every}" if timing.every else f"at {timing.cron} ({timing.timezone})"
    print(f"{schedule.name}: {timing.flow}, {when}.")
    try:
        schedule.settings.check()
    except InputError as error:
        print(f"  As things stand, its runs will fail: {error.problems[0]}", file=sys.stderr)
